#include "store/cipher.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>
#include <cstring>

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"

namespace qhsm::store {
namespace {

constexpr std::size_t kNonceSize = 16;
constexpr std::size_t kChecksumSize = 8;

}  // namespace

std::uint64_t checksum(const StoreId& key, ByteView data) {
  std::array<std::uint8_t, kChecksumSize> sum{};
  crypto_shorthash_siphash24(sum.data(), data.data(), data.size(), key.data());
  return from_big_endian(sum);
}

Bytes with_checksum(const StoreId& key, ByteView data) {
  return concat({data, big_endian(checksum(key, data))});
}

std::optional<ByteView> without_checksum(const StoreId& key, ByteView data) {
  if (data.size() < kChecksumSize) return std::nullopt;
  const ByteView content = data.first(data.size() - kChecksumSize);
  if (checksum(key, content) != from_big_endian(data.last(kChecksumSize))) return std::nullopt;
  return content;
}

void derive(ByteView key, std::string_view purpose, std::initializer_list<ByteView> inputs,
            MutableBytes out) {
  for (std::uint64_t counter = 0; !out.empty(); ++counter) {
    Hmac mac(Hash::sha512, key);
    mac.update(big_endian(counter)).update(big_endian(purpose.size())).update(bytes_of(purpose));
    for (const ByteView input : inputs) mac.update(big_endian(input.size())).update(input);
    out = out.subspan(mac.finish(out).size());
  }
}

Cipher::Cipher(std::span<const std::uint8_t, kKeySize> key) { set_key(key); }

Cipher::Cipher(ByteView key, std::string_view purpose, std::initializer_list<ByteView> inputs) {
  SecretArray<kKeySize> derived;
  derive(key, purpose, inputs, derived.expose_for_write());
  set_key(derived.expose());
}

Cipher::~Cipher() { wipe(&siv_, sizeof siv_); }

void Cipher::set_key(std::span<const std::uint8_t, kKeySize> key) {
  siv_cmac_aes256_set_key(&siv_, key.data());
  std::ranges::copy(key.subspan<SIV_CMAC_AES256_KEY_SIZE>(), nonce_key_.expose_for_write().begin());
}

Bytes Cipher::seal(ByteView context, ByteView plain) const {
  Bytes sealed(plain.size() + kOverhead);
  hedge("store nonce", nonce_key_.expose(), {context, plain}, {sealed.data(), kNonceSize});
  // Nettle passes this pointer to memcpy even when there is nothing to copy.
  const std::uint8_t* source = plain.empty() ? sealed.data() : plain.data();
  siv_cmac_aes256_encrypt_message(&siv_, kNonceSize, sealed.data(), context.size(), context.data(),
                                  sealed.size() - kNonceSize, sealed.data() + kNonceSize, source);
  return sealed;
}

std::optional<SecretBytes> Cipher::open(ByteView context, ByteView sealed) const {
  if (sealed.size() < kOverhead) return std::nullopt;
  SecretBytes plain(sealed.size() - kOverhead);
  std::uint8_t nowhere = 0;
  std::uint8_t* target = plain.empty() ? &nowhere : plain.expose_for_write().data();
  if (siv_cmac_aes256_decrypt_message(&siv_, kNonceSize, sealed.data(), context.size(),
                                      context.data(), plain.size(), target,
                                      sealed.data() + kNonceSize) == 0) {
    return std::nullopt;
  }
  return plain;
}

Shielded shield_subkeys(ByteView master_key, const StoreId& store, std::uint64_t generation) {
  SecretArray<Cipher::kKeySize + AES256_KEY_SIZE> subkeys;
  derive(master_key, "subkeys", {store, big_endian(generation)}, subkeys.expose_for_write());
  return Shielded(subkeys.expose());
}

Keys::Keys(ByteView subkeys) : cipher_(subkeys.first<Cipher::kKeySize>()) {
  aes256_set_encrypt_key(&tag_key_, subkeys.subspan(Cipher::kKeySize).data());
}

Keys::~Keys() { wipe(&tag_key_, sizeof tag_key_); }

Keys::Block Keys::tag(const Block& block) const {
  Block tag{};
  aes256_encrypt(&tag_key_, tag.size(), tag.data(), block.data());
  return tag;
}

Keys::Block Keys::untag(const Block& tag) const {
  aes256_ctx inverse{};
  aes256_invert_key(&inverse, &tag_key_);
  Block block{};
  aes256_decrypt(&inverse, block.size(), block.data(), tag.data());
  wipe(&inverse, sizeof inverse);
  return block;
}

}  // namespace qhsm::store
