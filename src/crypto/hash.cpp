#include "crypto/hash.hpp"

#include <nettle/sha2.h>
#include <nettle/sha3.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/secret.hpp"

namespace qhsm {
namespace {

// OpenSSL's direct functions need no allocation and no library state. Nettle has the hashes for
// which OpenSSL exports none.
struct Algorithm {
  std::size_t digest_size;
  std::size_t block_size;
  std::size_t state_size;
  void (*start)(void* state);
  void (*update)(void* state, ByteView data);
  void (*finish)(void* state, std::uint8_t* out);
};

template <class State, auto Start, auto Update, auto Finish>
constexpr Algorithm from_openssl(std::size_t digest_size, std::size_t block_size) {
  return {
      digest_size,
      block_size,
      sizeof(State),
      [](void* state) { Start(static_cast<State*>(state)); },
      [](void* state, ByteView in) { Update(static_cast<State*>(state), in.data(), in.size()); },
      [](void* state, std::uint8_t* out) { Finish(out, static_cast<State*>(state)); }};
}

template <class State, auto Start, auto Update, auto Finish, std::size_t DigestSize>
constexpr Algorithm from_nettle(std::size_t block_size) {
  return {
      DigestSize,
      block_size,
      sizeof(State),
      [](void* state) { Start(static_cast<State*>(state)); },
      [](void* state, ByteView in) { Update(static_cast<State*>(state), in.size(), in.data()); },
      [](void* state, std::uint8_t* out) { Finish(static_cast<State*>(state), DigestSize, out); }};
}

// In the order of Hash.
constexpr Algorithm kAlgorithms[] = {
    from_openssl<MD5_CTX, MD5_Init, MD5_Update, MD5_Final>(16, 64),
    from_openssl<SHA_CTX, SHA1_Init, SHA1_Update, SHA1_Final>(20, 64),
    from_openssl<SHA256_CTX, SHA224_Init, SHA224_Update, SHA224_Final>(28, 64),
    from_openssl<SHA256_CTX, SHA256_Init, SHA256_Update, SHA256_Final>(32, 64),
    from_openssl<SHA512_CTX, SHA384_Init, SHA384_Update, SHA384_Final>(48, 128),
    from_openssl<SHA512_CTX, SHA512_Init, SHA512_Update, SHA512_Final>(64, 128),
    from_nettle<sha512_ctx, sha512_224_init, sha512_update, sha512_224_digest, 28>(128),
    from_nettle<sha512_ctx, sha512_256_init, sha512_update, sha512_256_digest, 32>(128),
    from_nettle<sha3_224_ctx, sha3_224_init, sha3_224_update, sha3_224_digest, 28>(144),
    from_nettle<sha3_256_ctx, sha3_256_init, sha3_256_update, sha3_256_digest, 32>(136),
    from_nettle<sha3_384_ctx, sha3_384_init, sha3_384_update, sha3_384_digest, 48>(104),
    from_nettle<sha3_512_ctx, sha3_512_init, sha3_512_update, sha3_512_digest, 64>(72),
};
constexpr std::size_t kMaxBlockSize = 144;

const Algorithm& algorithm(Hash hash) {
  const std::size_t row = static_cast<std::size_t>(hash) - 1;
  require(row < std::size(kAlgorithms), CKR_GENERAL_ERROR, "no hash was chosen");
  return kAlgorithms[row];
}

}  // namespace

std::size_t digest_size(Hash hash) { return algorithm(hash).digest_size; }
std::size_t block_size(Hash hash) { return algorithm(hash).block_size; }

Hasher::Hasher(Hash hash) : hash_(hash) {
  static_assert(std::ranges::all_of(kAlgorithms, [](const Algorithm& row) {
    return row.state_size <= sizeof(state_) && row.block_size <= kMaxBlockSize;
  }));
  algorithm(hash).start(state_.data());
}

Hasher::~Hasher() { wipe(state_); }

Hasher& Hasher::update(ByteView data) {
  if (!data.empty()) algorithm(hash_).update(state_.data(), data);
  return *this;
}

MutableBytes Hasher::finish(MutableBytes out) {
  const Algorithm& chosen = algorithm(hash_);
  if (out.size() >= chosen.digest_size) {
    chosen.finish(state_.data(), out.data());
    return out.first(chosen.digest_size);
  }
  SecretArray<kMaxDigestSize> whole;
  chosen.finish(state_.data(), whole.expose_for_write().data());
  std::ranges::copy(whole.expose().first(out.size()), out.begin());
  return out;
}

// RFC 2104.
Hmac::Hmac(Hash hash, ByteView key) : inner_(hash), outer_(hash) {
  SecretArray<kMaxBlockSize> buffer;
  const MutableBytes block = buffer.expose_for_write().first(block_size(hash));
  if (key.size() > block.size()) {
    digest(hash, key, block);
  } else {
    std::ranges::copy(key, block.begin());
  }
  // The whole buffer, since a loop of fixed length is vectorised.
  for (std::uint8_t& byte : buffer.expose_for_write()) byte ^= 0x36;
  inner_.update(block);
  for (std::uint8_t& byte : buffer.expose_for_write()) byte ^= 0x36 ^ 0x5c;
  outer_.update(block);
}

Hmac& Hmac::update(ByteView data) {
  inner_.update(data);
  return *this;
}

MutableBytes Hmac::finish(MutableBytes out) {
  SecretArray<kMaxDigestSize> inner;
  return outer_.update(inner_.finish(inner.expose_for_write())).finish(out);
}

MutableBytes digest(Hash hash, ByteView data, MutableBytes out) {
  return Hasher(hash).update(data).finish(out);
}

MutableBytes hmac(Hash hash, ByteView key, ByteView data, MutableBytes out) {
  return Hmac(hash, key).update(data).finish(out);
}

Bytes digest_of(Hash hash, ByteView data) {
  Bytes out(digest_size(hash));
  digest(hash, data, out);
  return out;
}

void shake256(ByteView data, MutableBytes out) {
  if (out.empty()) return;
  sha3_256_ctx state;
  sha3_256_init(&state);
  if (!data.empty()) sha3_256_update(&state, data.size(), data.data());
  sha3_256_shake(&state, out.size(), out.data());
  wipe(&state, sizeof(state));
}

}  // namespace qhsm
