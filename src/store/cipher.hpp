// The store's symmetric cryptography. Callers hold a WipeScope.
#pragma once

#include <nettle/siv-cmac.h>

#include <bit>
#include <optional>

#include "base/big_endian.hpp"
#include "base/secret.hpp"
#include "crypto/shield.hpp"

namespace qhsm::store {

// Random, and the same for as long as a store lives. Every key and checksum is bound to it.
using StoreId = std::array<std::uint8_t, 16>;

// SipHash-2-4 under a public key: it finds accidents, not forgeries.
std::uint64_t checksum(const StoreId& key, ByteView data);
Bytes with_checksum(const StoreId& key, ByteView data);
std::optional<ByteView> without_checksum(const StoreId& key, ByteView data);

// Fills `out`, 64 bytes at a time, with HMAC-SHA-512 of a counter, `purpose` and `inputs`.
void derive(ByteView key, std::string_view purpose, std::initializer_list<ByteView> inputs,
            MutableBytes out);

// AES-256-SIV with a hedged nonce. What is sealed opens only with the same `context`.
class Cipher {
 public:
  static constexpr std::size_t kKeySize = 96;  // SIV's 64 bytes, then the key that hedges nonces.
  static constexpr std::size_t kOverhead = 32;

  explicit Cipher(std::span<const std::uint8_t, kKeySize> key);
  // With a key from derive().
  Cipher(ByteView key, std::string_view purpose, std::initializer_list<ByteView> inputs);
  Cipher(const Cipher&) = delete;
  Cipher& operator=(const Cipher&) = delete;
  ~Cipher();

  Bytes seal(ByteView context, ByteView plain) const;
  std::optional<SecretBytes> open(ByteView context, ByteView sealed) const;

 private:
  void set_key(std::span<const std::uint8_t, kKeySize> key);

  siv_cmac_aes256_ctx siv_{};
  SecretArray<32> nonce_key_;
};

// The keys that one generation's master key stands for, at rest.
Shielded shield_subkeys(ByteView master_key, const StoreId& store, std::uint64_t generation);

// The same, open for one operation.
class Keys {
 public:
  using Block = std::array<std::uint8_t, 16>;

  explicit Keys(const Shielded& subkeys) : Keys(Unshielded(subkeys).expose()) {}
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;
  ~Keys();

  const Cipher& cipher() const { return cipher_; }
  // AES-256 of one block, and its inverse, for the manifest.
  Block tag(const Block& block) const;
  Block untag(const Block& tag) const;

 private:
  explicit Keys(ByteView subkeys);

  Cipher cipher_;
  aes256_ctx tag_key_{};
};

}  // namespace qhsm::store
