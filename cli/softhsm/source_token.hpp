// A SoftHSM 2 file token, which is only ever read.
#pragma once

#include <filesystem>

#include "object/attributes.hpp"

namespace qhsm::cli::softhsm {

struct SourceToken {
  std::filesystem::path folder;
  std::string label;
  std::string serial;
  CK_SLOT_ID slot_id = 0;
  Bytes so_pin_blob;
  Bytes user_pin_blob;  // Empty if no user PIN was ever set.
};

// `folder` is SoftHSM's `directories.tokendir` or one token in it. Throws if it has no token, or
// one that cannot be read.
std::vector<SourceToken> find_tokens(const std::filesystem::path& folder);

struct SourceObject {
  std::string file;       // Its name within the token's folder.
  Attributes attributes;  // In the clear, as a template for Origin::migrated.
  std::string problem;    // Why it cannot be carried over; empty if it can.
};

// Every object, in order of file name, with its key material checked.
std::vector<SourceObject> read_objects(const SourceToken& token, const SecretBytes& token_key);

}  // namespace qhsm::cli::softhsm
