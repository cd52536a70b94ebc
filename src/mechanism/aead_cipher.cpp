#include "mechanism/aead_cipher.hpp"

#include <algorithm>

#include "base/big_endian.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// The flags, the nonce, and `number` in the bytes that remain.
std::array<std::uint8_t, 16> ccm_block(ByteView nonce, std::size_t flags, std::uint64_t number) {
  auto bytes = big_endian<16>(number);
  bytes[0] = static_cast<std::uint8_t>(flags | (14 - nonce.size()));
  std::ranges::copy(nonce, bytes.begin() + 1);
  return bytes;
}

RawCipher cipher_for(const AeadSetup& setup, Direction direction, ByteView key) {
  switch (setup.kind()) {
    case AeadKind::gcm:
      return {CKK_AES, CipherMode::gcm, direction, key, setup.nonce()};
    case AeadKind::ccm:
      return {CKK_AES, CipherMode::ctr, Direction::encrypt, key, ccm_block(setup.nonce(), 0, 0)};
    default:
      return {CKK_CHACHA20, CipherMode::chacha20_poly1305, direction, key, setup.nonce()};
  }
}

// The longest message.
std::uint64_t checked_limit(AeadKind kind, std::size_t nonce, std::size_t tag,
                            std::uint64_t message) {
  if (kind == AeadKind::gcm) {
    require_parameter(nonce >= 1 && nonce <= AeadSetup::kMaxNonce,
                      "GCM takes an IV of 1 to 128 bytes");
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

AeadSetup::AeadSetup(AeadKind kind, ByteView nonce, std::size_t tag_size,
                     std::uint64_t message_size)
    : kind_(kind),
      tag_size_(tag_size),
      most_(checked_limit(kind, nonce.size(), tag_size, message_size)),
      nonce_size_(nonce.size()) {
  std::ranges::copy(nonce, nonce_.begin());
}

AeadCipher::CcmMac::CcmMac(const AeadSetup& setup, ByteView key, ByteView associated)
    : chain(CKK_AES, key) {
  const std::size_t flags = (associated.empty() ? 0U : 0x40U) | (setup.tag_size() - 2) / 2 << 3U;
  chain.update(ccm_block(setup.nonce(), flags, setup.most()));
  if (associated.empty()) return;
  if (associated.size() < 0xff00) {
    chain.update(big_endian<2>(associated.size()));
  } else {
    static_assert(kMaxParameterString <= UINT32_MAX);
    chain.update(big_endian<2>(0xfffe));
    chain.update(big_endian<4>(associated.size()));
  }
  chain.update(associated);
  chain.fill_block();
}

AeadCipher::AeadCipher(const AeadSetup& setup, Direction direction, ByteView key,
                       ByteView associated)
    : direction_(direction), cipher_(cipher_for(setup, direction, key)) {
  if (setup.kind() == AeadKind::ccm) {
    const MutableBytes mask = ccm_.emplace(setup, key, associated).tag_mask.expose_for_write();
    cipher_.process(mask, mask);
  } else {
    cipher_.authenticate(associated);
  }
}

void AeadCipher::process(ByteView in, MutableBytes out) {
  if (ccm_ && direction_ == Direction::encrypt) ccm_->chain.update(in);
  cipher_.process(in, out);
  if (ccm_ && direction_ == Direction::decrypt) ccm_->chain.update(out);
}

void AeadCipher::write_tag(MutableBytes tag) {
  if (!ccm_) return cipher_.write_tag(tag);
  ccm_->chain.finish(tag);
  for (std::size_t i = 0; i < tag.size(); ++i) tag[i] ^= ccm_->tag_mask.expose()[i];
}

bool AeadCipher::has_tag(ByteView tag) {
  if (!ccm_) return cipher_.has_tag(tag);
  SecretArray<kMaxCipherBlock> buffer;
  const MutableBytes expected = buffer.expose_for_write().first(tag.size());
  write_tag(expected);
  return same_secret(expected, tag);
}

}  // namespace qhsm
