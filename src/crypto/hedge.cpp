#include "crypto/hedge.hpp"

#include <sodium/crypto_stream_chacha20.h>

#include "base/secret.hpp"
#include "crypto/entropy.hpp"
#include "crypto/hash.hpp"
#include "crypto/sodium.hpp"

namespace qhsm {
namespace {

template <class Plain>
ByteView memory_of(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>);
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof(value)};
}

}  // namespace

void hedge(std::string_view operation, ByteView secret, std::initializer_list<ByteView> inputs,
           MutableBytes out) {
  Hmac prf(Hash::sha256, secret);
  Entropy entropy{};
  gather_entropy(entropy);
  prf.update(memory_of(entropy));
  wipe(&entropy, sizeof(entropy));

  // HMAC pads a short key with zeros, so the secret's size is bound too.
  prf.update(memory_of(std::array{secret.size(), out.size()}));
  const auto absorb = [&](ByteView part) { prf.update(memory_of(part.size())).update(part); };
  absorb(bytes_of(operation));
  for (const ByteView input : inputs) absorb(input);

  SecretArray<crypto_stream_chacha20_KEYBYTES> seed;
  if (out.size() <= seed.size()) {
    prf.finish(out);
    return;
  }
  prf.finish(seed.expose_for_write());
  start_sodium();
  constexpr std::array<std::uint8_t, crypto_stream_chacha20_NONCEBYTES> kNonce{};
  crypto_stream_chacha20(out.data(), out.size(), kNonce.data(), seed.expose().data());
}

}  // namespace qhsm
