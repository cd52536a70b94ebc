#include "crypto/weierstrass.hpp"

#include <nettle/ecc-curve.h>
#include <nettle/ecc.h>

#include "crypto/hedge.hpp"
#include "crypto/make_once.hpp"
#include "crypto/openssl_number.hpp"

namespace qhsm {

namespace {

SecretBytes from_nettle(const Number& point) {
  SecretBytes encoded(Bytes{POINT_CONVERSION_UNCOMPRESSED});
  const std::size_t width = point.width() / 2;
  for (const auto limbs : {point.limbs().first(width), point.limbs().last(width)}) {
    encoded.append(Number::from_limbs(limbs).to_secret(limbs.size_bytes()).expose());
  }
  return encoded;
}

}  // namespace

WeierstrassCurve::WeierstrassCurve(const CurveInfo& info)
    : curve_(info.curve),
      size_(info.size),
      group_(ec_group(info.nid)),
      order_(to_bytes(*EC_GROUP_get0_order(group_))) {}

const WeierstrassCurve& WeierstrassCurve::of(Curve curve) {
  static constinit std::array<std::atomic<const WeierstrassCurve*>, 32> made{};
  return make_once(made.at(static_cast<std::size_t>(curve)),
                   [&] { return WeierstrassCurve(curve_info(curve)); });
}

EcPoint WeierstrassCurve::decode(ByteView encoded) const {
  const ErrorMark mark;
  EcPoint point(check(EC_POINT_new(group_), "EC_POINT_new"));
  require(encoded.size() > 1 &&
              EC_POINT_oct2point(group_, point.get(), encoded.data(), encoded.size(), nullptr) == 1,
          CKR_ATTRIBUTE_VALUE_INVALID, "the point is not on the curve");
  return point;
}

Bytes WeierstrassCurve::encode(const EC_POINT& point) const {
  Bytes encoded(1 + 2 * size_);
  check(EC_POINT_point2oct(group_, &point, POINT_CONVERSION_UNCOMPRESSED, encoded.data(),
                           encoded.size(), nullptr) == encoded.size(),
        "encoding a point");
  return encoded;
}

EcPoint point_sum(const EC_GROUP& group, const BIGNUM* a, const EC_POINT* point, const BIGNUM* b) {
  EcPoint result(check(EC_POINT_new(&group), "EC_POINT_new"));
  check(EC_POINT_mul(&group, result.get(), a, point, b, new_bignum_context().get()),
        "multiplying a point");
  return result;
}

EcPoint WeierstrassCurve::add(const EC_POINT& a, const EC_POINT& b) const {
  EcPoint result(check(EC_POINT_new(group_), "EC_POINT_new"));
  check(EC_POINT_add(group_, result.get(), &a, &b, nullptr), "adding points");
  return result;
}

// Nettle is several times faster than OpenSSL on P-384, but frees its workspace unwiped. So it sees
// only two random halves of the scalar, and the second overwrites what the first left.
EcPoint WeierstrassCurve::multiply_base_on_p384(const Number& scalar) const {
  SecretArray<64> random;
  hedge("scalar halves", scalar.to_secret(size_).expose(), {}, random.expose_for_write());
  const auto times_base = [&](Number half) {
    Number product = Number::zero(2 * order_.width());
    ecc_point result{nettle_get_secp_384r1(), product.limbs().data()};
    const ecc_scalar factor{result.ecc, half.limbs().data()};
    ecc_point_mul_g(&result, &factor);
    return product;
  };
  const Number half = order_.reduce(Number::from_bytes(random.expose()));
  // Nothing is allocated between the two, so that they get the same block.
  const Number first = times_base(order_.subtract(scalar, half)), second = times_base(half);
  return add(*decode(from_nettle(first).expose()), *decode(from_nettle(second).expose()));
}

EcPoint WeierstrassCurve::multiply_base(const Number& scalar) const {
  if (curve_ == Curve::p384) return multiply_base_on_p384(scalar);
  return point_sum(*group_, to_secret_bignum(scalar, order_.bits()).get(), nullptr, nullptr);
}

EcPoint WeierstrassCurve::multiply(const EC_POINT& point, const Number& scalar) const {
  const OnExit clean_up([&] { wipe_freed_scalars(size_); });
  return point_sum(*group_, nullptr, &point, to_secret_bignum(scalar, order_.bits()).get());
}

EcPoint WeierstrassCurve::public_sum(const Number& a, const EC_POINT& point,
                                     const Number& b) const {
  return point_sum(*group_, to_bignum(a.to_public_bytes()).get(), &point,
                   to_bignum(b.to_public_bytes()).get());
}

std::optional<Number> WeierstrassCurve::x_of(const EC_POINT& point) const {
  if (EC_POINT_is_at_infinity(group_, &point) == 1) return std::nullopt;
  const Bignum x = new_bignum();
  check(EC_POINT_get_affine_coordinates(group_, &point, x.get(), nullptr, nullptr),
        "reading a point");
  return to_number(*x, 8 * size_);
}

}  // namespace qhsm
