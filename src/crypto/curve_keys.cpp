// Checking and generating keys on curves.
#include <sodium/crypto_core_ed25519.h>
#include <sodium/crypto_scalarmult_curve25519.h>
#include <sodium/crypto_sign_ed25519.h>

#include "crypto/curve448.hpp"
#include "crypto/hedge.hpp"
#include "crypto/key_family.hpp"
#include "crypto/random_number.hpp"
#include "crypto/sodium.hpp"
#include "crypto/weierstrass.hpp"

namespace qhsm {
namespace {

void check_public(PublicKey& key) {
  if (key.type == KeyType::ec) {
    const WeierstrassCurve& curve = WeierstrassCurve::of(key.curve);
    key.value = curve.encode(*curve.decode(key.value));
    return;
  }
  require_valid(key.value.size() == curve_info(key.curve).size,
                "the public key has the wrong length for its curve");
  require_valid(
      key.curve != Curve::ed25519 || crypto_core_ed25519_is_valid_point(key.value.data()) == 1,
      "the point is not in the curve's main subgroup");
}

Bytes raw_public_value(Curve curve, ByteView secret) {
  if (curve == Curve::ed448 || curve == Curve::x448) return curve448_public_value(curve, secret);
  start_sodium();
  Bytes value(secret.size());
  if (curve == Curve::x25519) {
    crypto_scalarmult_curve25519_base(value.data(), secret.data());
  } else {
    SecretArray<crypto_sign_ed25519_SECRETKEYBYTES> both;
    crypto_sign_ed25519_seed_keypair(value.data(), both.expose_for_write().data(), secret.data());
  }
  return value;
}

void complete(KeyPair& pair) {
  PublicKey& key = pair.public_key;
  if (!key.value.empty()) check_public(key);
  const std::size_t size = curve_info(key.curve).size;
  if (key.type != KeyType::ec) {
    require_valid(pair.secret.size() == size, "the private key has the wrong length for its curve");
    return settle_value(key, raw_public_value(key.curve, pair.secret.expose()));
  }
  const WeierstrassCurve& curve = WeierstrassCurve::of(key.curve);
  const Number scalar = Number::from_bytes(pair.secret.expose());
  require_valid(!scalar.is_zero() && scalar < curve.order().value(),
                "the private value is out of range");
  pair.secret = scalar.to_secret(size);
  settle_value(key, curve.encode(*curve.multiply_base(scalar)));
}

KeyPair generate(const KeySpec& spec) {
  const CurveInfo& info = curve_info(spec.domain.curve);
  KeyPair pair{spec.domain, SecretBytes(info.size)};
  if (info.type == KeyType::ec) {
    random_below(WeierstrassCurve::of(info.curve).order()).write(pair.secret.expose_for_write());
  } else {
    hedge("private key", {}, {bytes_of(info.name)}, pair.secret.expose_for_write());
  }
  complete(pair);
  return pair;
}

}  // namespace

const KeyFamily kCurveKeys{check_public, complete, generate};

}  // namespace qhsm
