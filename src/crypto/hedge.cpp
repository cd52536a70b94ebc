#include "crypto/hedge.hpp"

#include <sodium/crypto_stream_chacha20.h>

#include "base/secret.hpp"
#include "crypto/entropy.hpp"
#include "crypto/hash.hpp"
#include "crypto/openssl.hpp"
#include "crypto/sodium.hpp"

namespace qhsm {
namespace {

template <class Plain>
ByteView memory_of(const Plain& value) {
  static_assert(std::has_unique_object_representations_v<Plain>);
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof(value)};
}

// A stream cipher's output. OpenSSL's AES is the faster one, once its start-up is paid for.
void expand(ByteView seed, MutableBytes out) {
  constexpr std::array<std::uint8_t, 16> kNonce{};
  if (out.size() < 2048) {
    start_sodium();
    crypto_stream_chacha20(out.data(), out.size(), kNonce.data(), seed.data());
    return;
  }
  const CipherContext cipher(check(EVP_CIPHER_CTX_new(), "EVP_CIPHER_CTX_new"));
  check(EVP_EncryptInit_ex2(cipher.get(), fetch_cipher("AES-256-CTR"), seed.data(), kNonce.data(),
                            nullptr),
        "starting AES");
  static constexpr std::array<std::uint8_t, 4096> kZeros{};
  for (int size = 0; !out.empty(); out = out.subspan(static_cast<std::size_t>(size))) {
    size = static_cast<int>(std::min(out.size(), kZeros.size()));
    check(EVP_EncryptUpdate(cipher.get(), out.data(), &size, kZeros.data(), size), "running AES");
  }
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
  expand(seed.expose(), out);
}

}  // namespace qhsm
