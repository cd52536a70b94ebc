#include "threshold/wire/identity.hpp"

#include <sodium.h>

#include "base/error.hpp"
#include "crypto/hedge.hpp"

namespace qhsm::wire {

Identity Identity::generate() {
  SecretArray<kSeedSize> seed;
  random_bytes("identity key", seed.expose_for_write());
  return Identity(seed.expose());
}

Identity::Identity(ByteView seed) : seed_(seed) {
  require(seed.size() == kSeedSize, CKR_DATA_INVALID, "an identity key has the wrong length");
  const WipeScope wipe;
  SecretArray<crypto_sign_SECRETKEYBYTES> secret;
  crypto_sign_seed_keypair(key_.data(), secret.expose_for_write().data(), seed.data());
}

Signature Identity::sign(ByteView text) const {
  const WipeScope wipe;
  // libsodium's secret key is the seed followed by the public key.
  SecretArray<crypto_sign_SECRETKEYBYTES> secret;
  seed_.open_into(secret.expose_for_write().first(kSeedSize));
  std::ranges::copy(key_, secret.expose_for_write().last(key_.size()).begin());
  Signature signature{};
  crypto_sign_detached(signature.data(), nullptr, text.data(), text.size(), secret.expose().data());
  return signature;
}

}  // namespace qhsm::wire
