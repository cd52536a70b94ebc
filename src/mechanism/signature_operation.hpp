#pragma once

#include "crypto/hash.hpp"
#include "mechanism/collector.hpp"
#include "mechanism/mechanisms.hpp"

namespace qhsm {

// Signing or verifying with a key pair. It hashes the message as it comes, or else collects it.
class SignatureOperation : public Operation {
 public:
  void absorb(ByteView part) final;
  void finish(ByteView last, Output& out) final;
  bool verify(ByteView last, ByteView signature) final;

 protected:
  // The sizes that an input may have when it is not hashed.
  struct InputSizes {
    std::size_t least = 0;
    std::size_t most = SIZE_MAX;
  };
  SignatureOperation(std::shared_ptr<const Key> key, Hash hash, InputSizes sizes);

  const Key& key() const { return *key_; }

 private:
  // `input` is the digest or the message, and `signature` has the key's size. They may overlap.
  virtual void sign_input(ByteView input, MutableBytes signature) const = 0;
  virtual bool verify_input(ByteView input, ByteView signature) const = 0;

  void require_size(ByteView last) const;
  ByteView take_input(ByteView last);

  std::shared_ptr<const Key> key_;
  InputSizes sizes_;
  Collector message_;
  std::optional<Hasher> hasher_;
  std::array<std::uint8_t, kMaxDigestSize> digest_;
};

}  // namespace qhsm
