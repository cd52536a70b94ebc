#pragma once

#include <memory>

#include "base/bytes.hpp"
#include "base/pkcs11.hpp"

namespace qhsm {

inline constexpr std::size_t kMaxCipherBlock = 16;

// For AES, two-key and three-key DES.
inline std::size_t cipher_block_size(CK_KEY_TYPE type) { return type == CKK_AES ? 16 : 8; }

enum class CipherMode : std::uint8_t { ecb, cbc, ctr, gcm, chacha20_poly1305 };
enum class Direction : std::uint8_t { encrypt, decrypt };

inline Direction direction_of(bool encrypts) {
  return encrypts ? Direction::encrypt : Direction::decrypt;
}

// One of OpenSSL's ciphers, keyed, with no padding and no buffering. It calls the provider itself:
// for a short message, EVP's look-ups and parameter parsing cost several times the cipher's work.
// The key schedule is wiped on release.
class RawCipher {
 public:
  RawCipher(CK_KEY_TYPE type, CipherMode mode, Direction direction, ByteView key, ByteView iv = {});

  // `out` is as long as `in`, and they may overlap. ECB and CBC take whole blocks.
  void process(ByteView in, MutableBytes out);

  // For CBC: goes on from `iv`, under the same key.
  void restart(ByteView iv) { begin({}, iv); }

  // For AEAD. The first comes before any process(), and either of the others after the last.
  void authenticate(ByteView associated);
  void write_tag(MutableBytes tag);
  [[nodiscard]] bool has_tag(ByteView tag);

  struct Functions;

 private:
  void begin(ByteView key, ByteView iv);
  bool finish();

  const Functions& functions_;
  Direction direction_;
  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace qhsm
