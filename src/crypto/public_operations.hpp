#pragma once

#include <atomic>

#include "crypto/keys.hpp"
#include "crypto/sign_input.hpp"

namespace qhsm {

// What anyone can do with a public key, which has been through checked_public_key. Immutable, and
// shared between threads. Making one costs nothing: the key is prepared at its first use.
class PublicOperations {
 public:
  explicit PublicOperations(PublicKey key) : key_(std::move(key)) {}
  PublicOperations(const PublicOperations&) = delete;
  PublicOperations& operator=(const PublicOperations&) = delete;
  ~PublicOperations();

  const PublicKey& key() const { return key_; }
  // For RSA, the length of n. Zero for a type that does not sign.
  std::size_t signature_size() const;

  // result = block^e mod n, in constant time. Both have the length of n. Returns false, and writes
  // nothing, if the block is not below n.
  [[nodiscard]] bool rsa(ByteView block, MutableBytes result) const;

  // ECDSA, DSA and EdDSA, in the form that PrivateKey::sign writes; any other length is false.
  // Throws CKR_MECHANISM_PARAM_INVALID for a variant of EdDSA that is not offered.
  bool verify(const SignInput& input, ByteView signature) const;

 private:
  struct Prepared;
  const Prepared& prepared() const;

  PublicKey key_;
  mutable std::atomic<const Prepared*> prepared_ = nullptr;
};

}  // namespace qhsm
