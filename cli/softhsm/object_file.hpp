// The encoding and encryption of the files in a SoftHSM 2 token folder.
#pragma once

#include "object/attributes.hpp"

namespace qhsm::cli::softhsm {

// The attributes as they are stored. Throws if the file is damaged.
Attributes parse_object_file(ByteView content);

// The token's key from one of its two PIN blobs; none if the PIN is wrong.
std::optional<SecretBytes> unlock(ByteView pin_blob, ByteView pin);

// `stored` with its byte strings in the clear. Nothing is authenticated, so most damage throws but
// some gives a wrong value.
Attributes decrypted(const Attributes& stored, const SecretBytes& token_key);

}  // namespace qhsm::cli::softhsm
