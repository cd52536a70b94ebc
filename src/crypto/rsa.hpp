// RSA's private operation: blinded, by the Chinese remainder theorem, and checked.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/keys.hpp"

namespace qhsm {

// The public half of a private key; the secret half is passed to each call, so that its owner can
// keep it shielded. Immutable.
class RsaCrt {
 public:
  explicit RsaCrt(const KeyPair& pair);

  // The secret half of the same pair, in a form that needs no further preparation.
  static SecretBytes pack(const KeyPair& pair);

  // result = block^d mod n; both have the length of n. Throws CKR_DATA_INVALID if the block is not
  // below n, and CKR_DEVICE_ERROR, writing nothing, if the result fails its check.
  void apply(ByteView packed, ByteView block, MutableBytes result) const;

 private:
  Modulus n_;
  Number e_;
  std::array<std::size_t, 2> prime_bits_;
};

}  // namespace qhsm
