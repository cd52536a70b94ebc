#include "mechanism/aead_cipher.hpp"

#include <algorithm>

#include "mechanism/big_endian.hpp"
#include "mechanism/cbc_mac.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

class ProvidedAead final : public AeadCipher {
 public:
  ProvidedAead(CK_KEY_TYPE type, CipherMode mode, const AeadSetup& setup, Direction direction,
               ByteView key, ByteView associated)
      : cipher_(type, mode, direction, key, setup.nonce) {
    cipher_.authenticate(associated);
  }

  void process(ByteView in, MutableBytes out) override { cipher_.process(in, out); }
  void write_tag(MutableBytes tag) override { cipher_.write_tag(tag); }
  bool has_tag(ByteView tag) override { return cipher_.has_tag(tag); }

 private:
  RawCipher cipher_;
};

// RFC 3610, from its two halves, because OpenSSL's CCM takes a message only in one piece.
class Ccm final : public AeadCipher {
 public:
  Ccm(const AeadSetup& setup, Direction direction, ByteView key, ByteView associated)
      : direction_(direction),
        mac_(CKK_AES, key),
        stream_(CKK_AES, CipherMode::ctr, Direction::encrypt, key, block(setup, 0, 0)) {
    stream_.process(tag_mask_.expose(), tag_mask_.expose_for_write());
    const std::size_t flags = (associated.empty() ? 0U : 0x40U) | (setup.tag_size - 2) / 2 << 3U;
    mac_.update(block(setup, flags, setup.most));
    if (associated.empty()) return;
    if (associated.size() < 0xff00) {
      mac_.update(big_endian<2>(associated.size()));
    } else if (associated.size() <= UINT32_MAX) {
      mac_.update(big_endian<2>(0xfffe));
      mac_.update(big_endian<4>(associated.size()));
    } else {
      mac_.update(big_endian<2>(0xffff));
      mac_.update(big_endian<8>(associated.size()));
    }
    mac_.update(associated);
    mac_.fill_block();
  }

  void process(ByteView in, MutableBytes out) override {
    if (direction_ == Direction::encrypt) mac_.update(in);
    stream_.process(in, out);
    if (direction_ == Direction::decrypt) mac_.update(out);
  }

  void write_tag(MutableBytes tag) override {
    mac_.finish(tag);
    for (std::size_t i = 0; i < tag.size(); ++i) tag[i] ^= tag_mask_.expose()[i];
  }

  bool has_tag(ByteView tag) override {
    SecretArray<16> buffer;
    const MutableBytes expected = buffer.expose_for_write().first(tag.size());
    write_tag(expected);
    return same_secret(expected, tag);
  }

 private:
  // The flags, the nonce, and `number` in the bytes that remain.
  static std::array<std::uint8_t, 16> block(const AeadSetup& setup, std::size_t flags,
                                            std::uint64_t number) {
    auto bytes = big_endian<16>(number);
    bytes[0] = static_cast<std::uint8_t>(flags | (14 - setup.nonce.size()));
    std::ranges::copy(setup.nonce, bytes.begin() + 1);
    return bytes;
  }

  Direction direction_;
  CbcMac mac_;
  RawCipher stream_;
  SecretArray<16> tag_mask_;
};

// The longest message.
std::uint64_t checked_limit(AeadKind kind, std::size_t nonce, std::size_t tag,
                            std::uint64_t message) {
  if (kind == AeadKind::gcm) {
    require_parameter(nonce >= 1 && nonce <= 128, "GCM takes an IV of 1 to 128 bytes");
    require_parameter((tag >= 12 && tag <= 16) || tag == 8 || tag == 4,
                      "GCM's tag has 32, 64 or 96 to 128 bits");
    return (std::uint64_t{1} << 36U) - 32;
  }
  if (kind == AeadKind::ccm) {
    require_parameter(nonce >= 7 && nonce <= 13, "CCM takes a nonce of 7 to 13 bytes");
    require_parameter(tag >= 4 && tag <= 16 && tag % 2 == 0,
                      "CCM's MAC has an even length from 4 to 16 bytes");
    require_parameter(message >> std::min<std::size_t>(8 * (15 - nonce), 63) == 0,
                      "the message is too long for CCM with a nonce of this length");
    return message;
  }
  require_parameter(nonce == 12, "ChaCha20-Poly1305 takes a nonce of 12 bytes");
  return (std::uint64_t{1} << 38U) - 64;
}

}  // namespace

AeadSetup::AeadSetup(AeadKind algorithm, ByteView nonce_bytes, std::size_t tag_bytes,
                     std::uint64_t message_size)
    : kind(algorithm),
      tag_size(tag_bytes),
      most(checked_limit(algorithm, nonce_bytes.size(), tag_bytes, message_size)) {
  nonce = to_bytes(nonce_bytes);
}

std::unique_ptr<AeadCipher> start_aead(const AeadSetup& setup, Direction direction, ByteView key,
                                       ByteView associated) {
  if (setup.kind == AeadKind::ccm) return std::make_unique<Ccm>(setup, direction, key, associated);
  const bool is_gcm = setup.kind == AeadKind::gcm;
  return std::make_unique<ProvidedAead>(is_gcm ? CKK_AES : CKK_CHACHA20,
                                        is_gcm ? CipherMode::gcm : CipherMode::chacha20_poly1305,
                                        setup, direction, key, associated);
}

}  // namespace qhsm
