#include "crypto/agreement.hpp"

#include <sodium/crypto_scalarmult_curve25519.h>

#include "crypto/curve448.hpp"
#include "crypto/modexp.hpp"
#include "crypto/sodium.hpp"
#include "crypto/weierstrass.hpp"

namespace qhsm {
namespace {

void require_good_peer(bool holds) {
  require(holds, CKR_MECHANISM_PARAM_INVALID, "the peer's key is invalid or has small order");
}

SecretBytes agree_in_field(const PublicKey& key, ByteView secret, ByteView peer) {
  const Modulus p(key.modulus);
  const Number theirs = Number::from_bytes(peer);
  require_good_peer(!theirs.fits(1) && theirs < p.value() - Number::of(1));
  const Number shared = power(p, theirs, Number::from_bytes(secret), 8 * secret.size());
  require_good_peer(!shared.fits(1));
  return shared.to_secret(p.size());
}

SecretBytes agree_on_weierstrass(const PublicKey& key, ByteView secret, ByteView peer) {
  const WeierstrassCurve& curve = WeierstrassCurve::of(key.curve);
  EcPoint theirs;
  try {
    theirs = curve.decode(peer);
  } catch (const Error& error) {
    throw Error(CKR_MECHANISM_PARAM_INVALID, error.what());
  }
  const auto x = curve.x_of(*curve.multiply(*theirs, Number::from_bytes(secret)));
  return x.value().to_secret(curve_info(key.curve).size);
}

SecretBytes agree_on_montgomery(const PublicKey& key, ByteView secret, ByteView peer) {
  require_good_peer(peer.size() == secret.size());
  SecretBytes shared(secret.size());
  const MutableBytes out = shared.expose_for_write();
  start_sodium();
  require_good_peer(key.curve == Curve::x448 ? x448(secret, key.value, peer, out)
                                             : crypto_scalarmult_curve25519(
                                                   out.data(), secret.data(), peer.data()) == 0);
  return shared;
}

}  // namespace

SecretBytes agree(const PublicKey& key, ByteView secret, ByteView peer) {
  switch (key.type) {
    case KeyType::dh:
      return agree_in_field(key, secret, peer);
    case KeyType::ec:
      return agree_on_weierstrass(key, secret, peer);
    case KeyType::montgomery:
      return agree_on_montgomery(key, secret, peer);
    default:
      fail(CKR_KEY_TYPE_INCONSISTENT, "the key is not for key agreement");
  }
}

}  // namespace qhsm
