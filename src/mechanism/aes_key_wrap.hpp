// AES key wrap with padding (RFC 5649), under a clear key.
#pragma once

#include "base/secret.hpp"

namespace qhsm {

inline std::size_t kwp_size(std::size_t content_size) { return (content_size + 15) / 8 * 8; }

// `content` is not empty.
SecretBytes kwp_wrap(ByteView key, ByteView content);
// Throws CKR_ENCRYPTED_DATA_INVALID.
SecretBytes kwp_unwrap(ByteView key, ByteView wrapped);

}  // namespace qhsm
