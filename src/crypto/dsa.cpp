#include "crypto/dsa.hpp"

#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>

#include <algorithm>

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "crypto/modexp.hpp"
#include "crypto/openssl_number.hpp"
#include "crypto/point_table.hpp"
#include "crypto/random_number.hpp"
#include "crypto/weierstrass.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kMaxOrderSize = 66;

// The equations, over a group that a subclass supplies.
class GroupScheme : public DsaScheme {
 protected:
  using DsaScheme::DsaScheme;

  // Each gives a group element as a number of any size; the second is empty for the identity.
  virtual Number commitment(const Number& nonce) const = 0;
  virtual std::optional<Number> combination(const Number& of_base, const Number& of_key) const = 0;

  Signature sign_with(const Number& secret, const Number& nonce, const Number& blind,
                      ByteView digest) const override {
    const Modulus& q = order();
    const std::optional<Number> inverse = q.blinded_inverse(nonce, blind);
    if (!inverse) return {};
    Number r = public_reduce(commitment(nonce));
    Number s = q.multiply(*inverse, q.add(scalar_of(digest), q.multiply(r, secret)));
    return {std::move(r), std::move(s)};
  }

  bool accepts(ByteView digest, const Signature& signature) const override {
    const Modulus& q = order();
    const std::optional<Number> w = public_inverse(signature.s, q.value());
    if (!w) return false;
    const auto v = combination(q.multiply(scalar_of(digest), *w), q.multiply(signature.r, *w));
    return v && public_reduce(*v) == signature.r;
  }

 private:
  Number public_reduce(Number value) const {
    return value < order().value() ? std::move(value) : order().reduce(value);
  }

  // The leftmost bits of the digest, as many as the order has.
  Number scalar_of(ByteView digest) const {
    const ByteView left = digest.first(std::min(digest.size(), order().size()));
    Number value = Number::from_bytes(left);
    if (8 * left.size() > order().bits()) {
      value = divide(value, Number::of(1U << (8 * left.size() - order().bits()))).quotient;
    }
    return public_reduce(std::move(value));
  }
};

class FiniteFieldScheme final : public GroupScheme {
 public:
  explicit FiniteFieldScheme(const PublicKey& key)
      : GroupScheme(key, Modulus(key.order)),
        p_(key.modulus),
        g_(Number::from_bytes(key.base)),
        y_(Number::from_bytes(key.value)) {}

 private:
  Number commitment(const Number& nonce) const override {
    return power(p_, g_, nonce, order().bits());
  }

  std::optional<Number> combination(const Number& of_base, const Number& of_key) const override {
    const auto bignum = [](const Number& value) { return to_bignum(value.to_public_bytes()); };
    const Bignum result = new_bignum();
    check(BN_mod_exp2_mont(result.get(), bignum(g_).get(), bignum(of_base).get(), bignum(y_).get(),
                           bignum(of_key).get(), bignum(p_.value()).get(),
                           new_bignum_context().get(), nullptr),
          "verifying with DSA");
    return to_number(*result, p_.bits());
  }

  Modulus p_;
  Number g_, y_;
};

class OpenSslCurveScheme : public GroupScheme {
 public:
  OpenSslCurveScheme(const PublicKey& key, const WeierstrassCurve& curve)
      : GroupScheme(key, curve.order()), curve_(curve), point_(curve.decode(key.value)) {}

 protected:
  const WeierstrassCurve& curve() const { return curve_; }
  const EC_POINT& point() const { return *point_; }

  Number commitment(const Number& nonce) const override {
    return curve_.x_of(*curve_.multiply_base(nonce)).value();
  }

  std::optional<Number> combination(const Number& of_base, const Number& of_key) const override {
    return curve_.x_of(*curve_.public_sum(of_base, *point_, of_key));
  }

 private:
  const WeierstrassCurve& curve_;
  EcPoint point_;
};

class P256Scheme final : public OpenSslCurveScheme {
 public:
  using OpenSslCurveScheme::OpenSslCurveScheme;

 private:
  std::optional<Number> combination(const Number& of_base, const Number& of_key) const override {
    const EcPoint product = table_.times(of_key);
    if (!product) return OpenSslCurveScheme::combination(of_base, of_key);
    return curve().x_of(*curve().add(*curve().multiply_base(of_base), *product));
  }

  PointTable table_{point()};
};

// The limbs of x and then of y, as Nettle holds a point.
Number nettle_point(ByteView uncompressed) {
  const std::size_t size = uncompressed.size() / 2;
  const Number x = Number::from_bytes(uncompressed.subspan(1, size));
  Number both = x.resized(2 * x.width());
  std::ranges::copy(Number::from_bytes(uncompressed.last(size)).limbs(), &both.limbs()[x.width()]);
  return both;
}

// Nettle is several times faster than OpenSSL on P-384, and works in scratch space that we wipe.
class P384Scheme final : public OpenSslCurveScheme {
 public:
  P384Scheme(const PublicKey& key, const WeierstrassCurve& curve)
      : OpenSslCurveScheme(key, curve), point_(nettle_point(key.value)) {}

 private:
  Signature sign_with(const Number& secret, const Number& nonce, const Number& /*blind*/,
                      ByteView digest) const override {
    Signature result{Number::zero(order().width()), Number::zero(order().width())};
    Number scratch = Number::zero(static_cast<std::size_t>(ecc_ecdsa_sign_itch(nettle_)));
    ecc_ecdsa_sign(nettle_, secret.limbs().data(), nonce.limbs().data(), digest.size(),
                   digest.data(), result.r.limbs().data(), result.s.limbs().data(),
                   scratch.limbs().data());
    return result;
  }

  // Nettle 3.8 rejects a valid signature whose two products are the same point, so OpenSSL has the
  // last word on a refusal.
  bool accepts(ByteView digest, const Signature& signature) const override {
    Number scratch = Number::zero(static_cast<std::size_t>(ecc_ecdsa_verify_itch(nettle_)));
    return ecc_ecdsa_verify(nettle_, point_.limbs().data(), digest.size(), digest.data(),
                            signature.r.limbs().data(), signature.s.limbs().data(),
                            scratch.limbs().data()) == 1 ||
           OpenSslCurveScheme::accepts(digest, signature);
  }

  const ecc_curve* nettle_ = nettle_get_secp_384r1();
  Number point_;
};

}  // namespace

std::unique_ptr<const DsaScheme> DsaScheme::of(const PublicKey& key) {
  if (key.type == KeyType::dsa) return std::make_unique<FiniteFieldScheme>(key);
  const WeierstrassCurve& curve = WeierstrassCurve::of(key.curve);
  if (key.curve == Curve::p256 && PointTable::helps()) {
    return std::make_unique<P256Scheme>(key, curve);
  }
  if (key.curve == Curve::p384) return std::make_unique<P384Scheme>(key, curve);
  return std::make_unique<OpenSslCurveScheme>(key, curve);
}

DsaScheme::DsaScheme(const PublicKey& key, Modulus order) : order_(std::move(order)) {
  CborWriter encoded;
  write(encoded, key);
  digest(Hash::sha256, encoded.view(), fingerprint_);
}

void DsaScheme::sign(ByteView secret, ByteView given, MutableBytes signature) const {
  const std::size_t size = order_.size();
  require(signature.size() == 2 * size, CKR_ARGUMENTS_BAD, "wrong size of signature");
  const Number x = Number::from_bytes(secret).resized(order_.width());
  // A copy of the part that counts, so that the nonce is bound to exactly what is signed.
  std::array<std::uint8_t, kMaxOrderSize> copy;
  const ByteView digest(copy.data(), std::min(given.size(), size));
  std::copy_n(given.begin(), digest.size(), copy.begin());
  SecretArray<2 * kMaxOrderSize> buffer;
  const MutableBytes random = buffer.expose_for_write().first(2 * size);
  // Each attempt succeeds at least a quarter of the time.
  for (std::uint8_t attempt = 0; attempt < 255; ++attempt) {
    hedge("dsa nonce", secret, {fingerprint_, digest, {&attempt, 1}}, random);
    const std::optional<Number> nonce = candidate_below(order_, random.first(size));
    const std::optional<Number> blind = candidate_below(order_, random.last(size));
    if (!nonce || !blind) continue;
    const auto [r, s] = sign_with(x, *nonce, *blind, digest);
    if (r.is_zero() || s.is_zero()) continue;
    r.write(signature.first(size));
    s.write(signature.last(size));
    return;
  }
  fail(CKR_FUNCTION_FAILED, "found no nonce that this key can sign with");
}

bool DsaScheme::verify(ByteView digest, ByteView signature) const {
  const std::size_t size = order_.size();
  if (signature.size() != 2 * size) return false;
  const Signature parts{Number::from_bytes(signature.first(size)),
                        Number::from_bytes(signature.last(size))};
  const auto in_range = [&](const Number& part) {
    return !part.is_zero() && part < order_.value();
  };
  return in_range(parts.r) && in_range(parts.s) && accepts(digest, parts);
}

}  // namespace qhsm
