// Removal of encryption padding. Time and memory access depend on the arguments' sizes alone, never
// on the block or a key. No removal throws, logs or branches on its result: the caller decides when
// that becomes public.
#pragma once

#include "base/bytes.hpp"

namespace qhsm {

struct Unpadded {
  std::size_t is_valid;  // All ones, or zero.
  std::size_t size;      // Of the message; zero if the padding is not valid.
};

// The message is at the front of `last_block`.
Unpadded remove_pkcs7(ByteView last_block);

// Makes the result public. Throws CKR_ENCRYPTED_DATA_INVALID if the padding is not valid.
std::size_t checked_size(Unpadded result);

struct Oaep;
// Leaves the message at the end of `block`, which is long enough for the hash.
Unpadded remove_oaep(const Oaep& oaep, MutableBytes block);

// RSA PKCS#1 v1.5 with implicit rejection, as in draft-irtf-cfrg-rsa-guidance: bad padding gives a
// message made up from `padding_key` and the ciphertext. Leaves the message at the end of `block`
// and returns its size.
std::size_t remove_pkcs1(ByteView padding_key, ByteView ciphertext, MutableBytes block);

// The same, but a message of any size other than `size` is replaced by a made-up one of that size.
void remove_pkcs1_of_size(ByteView padding_key, ByteView ciphertext, MutableBytes block,
                          std::size_t size);

}  // namespace qhsm
