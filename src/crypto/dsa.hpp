// DSA and ECDSA (FIPS 186-4), which differ only in their group.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/keys.hpp"

namespace qhsm {

// A checked public key, prepared. A signature is r then s, each as long as the order; a digest has
// any length. Immutable.
class DsaScheme {
 public:
  static std::unique_ptr<const DsaScheme> of(const PublicKey& key);
  virtual ~DsaScheme() = default;

  // The nonce is hedged: it is bound to the key, its group and the digest.
  void sign(ByteView secret, ByteView digest, MutableBytes signature) const;
  bool verify(ByteView digest, ByteView signature) const;

 protected:
  struct Signature {
    Number r, s;
  };

  DsaScheme(const PublicKey& key, Modulus order);
  const Modulus& order() const { return order_; }

  // r or s is zero if these values will not do.
  virtual Signature sign_with(const Number& secret, const Number& nonce, const Number& blind,
                              ByteView digest) const = 0;
  // r and s are in range.
  virtual bool accepts(ByteView digest, const Signature& signature) const = 0;

 private:
  Modulus order_;
  std::array<std::uint8_t, 32> fingerprint_;
};

}  // namespace qhsm
