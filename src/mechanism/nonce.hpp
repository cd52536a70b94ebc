// The nonces that the token generates for message-based encryption.
#pragma once

#include "object/key.hpp"

namespace qhsm {

// What a message's parameter says about its nonce.
struct NonceRequest {
  MutableBytes nonce;
  CK_ULONG fixed_bits = 0;
  CK_ULONG generator = CKG_NO_GENERATE;
};

// Writes all but the fixed bits of the nonce, unless the caller chose it. The bits are random, and
// also depend on the key and on as much of the message as is known, so a stuck generator does not
// repeat them for another message.
void fill_nonce(const NonceRequest& request, const Key& key, ByteView associated,
                ByteView plaintext);

}  // namespace qhsm
