// GCM, CCM and ChaCha20-Poly1305 behind one interface.
#pragma once

#include <optional>

#include "mechanism/cbc_mac.hpp"

namespace qhsm {

enum class AeadKind : std::uint8_t { gcm, ccm, chacha20_poly1305 };

// What one message needs besides its key.
class AeadSetup {
 public:
  // Throws CKR_MECHANISM_PARAM_INVALID for sizes that the algorithm does not have. Only CCM uses
  // `message_size`.
  AeadSetup(AeadKind kind, ByteView nonce, std::size_t tag_size, std::uint64_t message_size = 0);

  AeadKind kind() const { return kind_; }
  ByteView nonce() const { return ByteView(nonce_).first(nonce_size_); }
  std::size_t tag_size() const { return tag_size_; }
  // The longest message, and for CCM the only length.
  std::uint64_t most() const { return most_; }
  bool allows(std::uint64_t size) const {
    return kind_ == AeadKind::ccm ? size == most_ : size <= most_;
  }

  static constexpr std::size_t kMaxNonce = 128;

 private:
  AeadKind kind_;
  std::size_t tag_size_;
  std::uint64_t most_;
  std::size_t nonce_size_;
  std::array<std::uint8_t, kMaxNonce> nonce_{};
};

// One message under a clear key. Decrypted data is not authentic until has_tag() says so.
class AeadCipher {
 public:
  AeadCipher(const AeadSetup& setup, Direction direction, ByteView key, ByteView associated);

  void process(ByteView in, MutableBytes out);
  void write_tag(MutableBytes tag);
  [[nodiscard]] bool has_tag(ByteView tag);

 private:
  // OpenSSL's CCM takes a message only in one piece, so ours is made of CTR and this (RFC 3610).
  struct CcmMac {
    CcmMac(const AeadSetup& setup, ByteView key, ByteView associated);
    CbcMac chain;
    SecretArray<kMaxCipherBlock> tag_mask;
  };

  Direction direction_;
  RawCipher cipher_;
  std::optional<CcmMac> ccm_;
};

}  // namespace qhsm
