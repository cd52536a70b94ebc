// Putting keys and certificates into a token that the user is logged in to. Each call is one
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

// `file` has a key. Its own certificates get its label and ID; the others are stored as by
// import_certificates.
Attributes import_key(Token& token, const NewKey& wanted, const KeyFile& file);
Attributes import_secret_key(Token& token, const NewKey& wanted, const KeyKind& kind,
                             const SecretBytes& value);

// A certificate for one of the token's keys gets that key's label and ID, by which applications
// pair them; any other gets its common name. `name` overrides both for the first. Returns those
// that the token did not have already.
std::vector<Item> import_certificates(Token& token, const std::vector<Bytes>& certificates,
                                      const Attributes& name = {});

}  // namespace qhsm::cli
