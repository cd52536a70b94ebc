// RFC 8032: Ed25519 in all three variants, and plain Ed448. The rest give
// CKR_MECHANISM_PARAM_INVALID, since the libraries do not offer them.
#pragma once

#include "crypto/keys.hpp"
#include "crypto/sign_input.hpp"

namespace qhsm {

// `signature` is twice as long as the key. `key` must be the seed's own: signing one message under
// two public keys reveals the private one.
void eddsa_sign(const PublicKey& key, ByteView seed, const SignInput& input,
                MutableBytes signature);
bool eddsa_verify(const PublicKey& key, const SignInput& input, ByteView signature);

}  // namespace qhsm
