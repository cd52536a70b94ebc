// Putting keys into a token that the user is logged in to. Each call stores its objects in one
// transaction, and returns the attributes of the key.
#pragma once

#include "admin/key_kinds.hpp"
#include "admin/stored_keys.hpp"
#include "formats/key_file.hpp"

namespace qhsm::cli {

struct NewKey {
  std::string label;
  std::optional<Bytes> id;        // Else an imported key's identifier, or random bytes.
  std::vector<std::string> uses;  // None: the key's natural ones.
  bool exportable = false;
  bool with_public_key = true;  // Whether an imported private key gets its public half beside it.
  bool may_repeat_name = false;
};

Attributes generate_new_key(Token& token, const NewKey& wanted, const KeyKind& kind);

// `file` has a key. That key's own certificates get its label and ID, and the rest their own names.
Attributes import_key(Token& token, const NewKey& wanted, const KeyFile& file);
Attributes import_secret_key(Token& token, const NewKey& wanted, const KeyKind& kind,
                             const SecretBytes& value);

}  // namespace qhsm::cli
