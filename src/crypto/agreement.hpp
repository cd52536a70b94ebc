#pragma once

#include "crypto/keys.hpp"

namespace qhsm {

// DH, ECDH, X25519 or X448 between `secret`, the private half of `key`, and `peer`, in the form of
// PublicKey::value. The result is as long as the prime or a coordinate. Throws
// CKR_MECHANISM_PARAM_INVALID for a peer outside the group or of small order.
SecretBytes agree(const PublicKey& key, ByteView secret, ByteView peer);

}  // namespace qhsm
