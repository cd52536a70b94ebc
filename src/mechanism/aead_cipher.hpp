// GCM, CCM and ChaCha20-Poly1305 behind one interface.
#pragma once

#include <memory>

#include "mechanism/raw_cipher.hpp"

namespace qhsm {

enum class AeadKind : std::uint8_t { gcm, ccm, chacha20_poly1305 };

// What one message needs besides its key. The constructor throws CKR_MECHANISM_PARAM_INVALID for
// sizes that the algorithm does not have.
struct AeadSetup {
  // Only CCM uses `message_size`.
  AeadSetup(AeadKind algorithm, ByteView nonce_bytes, std::size_t tag_bytes,
            std::uint64_t message_size = 0);

  // Whether a whole message, or the start of one, can be this long.
  bool allows(std::uint64_t size, bool is_whole) const {
    return kind == AeadKind::ccm && is_whole ? size == most : size <= most;
  }

  AeadKind kind;
  Bytes nonce;
  std::size_t tag_size;
  std::uint64_t most;
};

// One message under a clear key. Decrypted data is not authentic until has_tag() says so.
class AeadCipher {
 public:
  virtual ~AeadCipher() = default;
  virtual void process(ByteView in, MutableBytes out) = 0;
  virtual void write_tag(MutableBytes tag) = 0;
  [[nodiscard]] virtual bool has_tag(ByteView tag) = 0;
};

std::unique_ptr<AeadCipher> start_aead(const AeadSetup& setup, Direction direction, ByteView key,
                                       ByteView associated);

}  // namespace qhsm
