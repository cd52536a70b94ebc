#include "threshold/protocol/curve.hpp"

#include <sodium.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "crypto/weierstrass.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::array<std::uint8_t, 32> kEdwardsIdentity{1};

const PrimeGroup* new_weierstrass(Curve name) {
  const WeierstrassCurve& curve = WeierstrassCurve::of(name);
  return new PrimeGroup{curve.order(), &curve, ec_group(curve_info(name).nid)};
}

Number number_from(const PrimeGroup& group, ByteView bytes) {
  if (group.weierstrass != nullptr) return Number::from_bytes(bytes);
  SecretBytes reversed(bytes);
  std::ranges::reverse(reversed.expose_for_write());
  return Number::from_bytes(reversed.expose());
}

std::uint64_t magnitude(std::int64_t value) { return static_cast<std::uint64_t>(std::abs(value)); }

// The value at x of the polynomial through the points of `set`, times a whole `scale`. Staying with
// small whole factors is many times faster than multiplying by each L_i(x) modulo the order.
struct ScaledPoint {
  Point point;
  std::int64_t scale;
};
ScaledPoint interpolate(const std::map<NodeId, Point>& points, const NodeSet& set, NodeId x) {
  std::int64_t scale = 1;
  for (const NodeId i : set) scale = std::lcm(scale, lagrange(set, i, x).denominator);
  Point sum = Point::identity(points.begin()->second.group());
  for (const NodeId i : set) {
    const auto [numerator, denominator] = lagrange(set, i, x);
    sum = sum + points.at(i).times_small(numerator).times_small(scale / denominator);
  }
  return {sum, scale};
}

Point open_from(const std::map<NodeId, Point>& points, const NodeSet& set) {
  const auto [point, scale] = interpolate(points, set, 0);
  return scale == 1 ? point : point.times(Scalar::of(point.group(), scale).inverse());
}

}  // namespace

// Never destroyed, since a host may call the module from its exit handlers.
const PrimeGroup& PrimeGroup::of(Curve curve) {
  if (curve == Curve::p256) {
    static const PrimeGroup* const p256 = new_weierstrass(curve);
    return *p256;
  }
  if (curve == Curve::p384) {
    static const PrimeGroup* const p384 = new_weierstrass(curve);
    return *p384;
  }
  insist(curve == Curve::ed25519, Check::unusable_key);
  static const PrimeGroup* const ed25519 = new PrimeGroup{
      Modulus(*from_hex("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed"))};
  return *ed25519;
}

Scalar Scalar::of(const PrimeGroup& group, std::int64_t value) {
  const Scalar positive(group, Number::of(magnitude(value)).resized(group.order.width()));
  return value < 0 ? of(group, 0) - positive : positive;
}

Scalar Scalar::of(const PrimeGroup& group, const Fraction& value) {
  const Scalar numerator = of(group, value.numerator);
  return value.denominator == 1 ? numerator : numerator * of(group, value.denominator).inverse();
}

Scalar Scalar::decode(const PrimeGroup& group, ByteView bytes, NodeId sender) {
  insist(bytes.size() == group.order.size(), Check::scalar_range, sender);
  Number value = number_from(group, bytes);
  insist(value < group.order.value(), Check::scalar_range, sender);
  return {group, std::move(value)};
}

Scalar Scalar::reduce(const PrimeGroup& group, ByteView bytes) {
  return {group, group.order.reduce(number_from(group, bytes))};
}

SecretBytes Scalar::encode() const {
  SecretBytes bytes = value_.to_secret(group_->order.size());
  if (group_->weierstrass == nullptr) std::ranges::reverse(bytes.expose_for_write());
  return bytes;
}

Scalar Scalar::inverse() const {
  const std::optional<Number> inverse = public_inverse(value_, group_->order.value());
  insist(inverse.has_value(), Check::degenerate);
  return {*group_, inverse->resized(group_->order.width())};
}

Scalar Scalar::operator+(const Scalar& other) const {
  return {*group_, group_->order.add(value_, other.value_)};
}
Scalar Scalar::operator-(const Scalar& other) const {
  return {*group_, group_->order.subtract(value_, other.value_)};
}
Scalar Scalar::operator*(const Scalar& other) const {
  return {*group_, group_->order.multiply(value_, other.value_)};
}

Point::Point(const PrimeGroup& group) : group_(&group) {
  if (group.weierstrass != nullptr) {
    weierstrass_.reset(check(EC_POINT_new(group.weierstrass), "EC_POINT_new"), EC_POINT_clear_free);
  }
}

Point Point::identity(const PrimeGroup& group) { return Point(group); }

Point Point::generator(const PrimeGroup& group) {
  if (group.weierstrass == nullptr) return generator_times(Scalar::of(group, 1));
  Point point(group);
  check(EC_POINT_copy(point.weierstrass_.get(), EC_GROUP_get0_generator(group.weierstrass)),
        "EC_POINT_copy");
  return point;
}

Point Point::generator_times(const Scalar& scalar) {
  const PrimeGroup& group = scalar.group();
  if (group.curve != nullptr) return {group, group.curve->multiply_base(scalar.expose())};
  Point product(group);
  if (crypto_scalarmult_ed25519_base_noclamp(product.edwards_.data(),
                                             scalar.encode().expose().data()) != 0) {
    return identity(group);  // libsodium refuses a zero scalar.
  }
  return product;
}

Point Point::decode(const PrimeGroup& group, ByteView bytes, NodeId sender) {
  Point point(group);
  if (point.weierstrass_) {
    // These curves have prime order, and this form cannot hold the identity.
    const ErrorMark mark;
    insist(bytes.size() == 1 + 2 * group.order.size() &&
               bytes[0] == POINT_CONVERSION_UNCOMPRESSED &&
               EC_POINT_oct2point(group.weierstrass, point.weierstrass_.get(), bytes.data(),
                                  bytes.size(), nullptr) == 1,
           Check::point, sender);
  } else {
    insist(bytes.size() == 32 && crypto_core_ed25519_is_valid_point(bytes.data()) == 1,
           Check::point, sender);
    std::ranges::copy(bytes, point.edwards_.begin());
  }
  return point;
}

Point Point::decode_trusted(const PrimeGroup& group, ByteView bytes) {
  if (bytes.empty()) return identity(group);
  if (group.weierstrass != nullptr) return decode(group, bytes);
  insist(bytes.size() == 32, Check::point);
  Point point(group);
  std::ranges::copy(bytes, point.edwards_.begin());
  return point;
}

Point Point::decode_times(ByteView bytes, const Scalar& scalar, NodeId sender) {
  Point product(scalar.group());
  insist(!product.weierstrass_ && bytes.size() == 32 &&
             crypto_scalarmult_ed25519_noclamp(product.edwards_.data(),
                                               scalar.encode().expose().data(), bytes.data()) == 0,
         Check::point, sender);
  return product;
}

SecretBytes Point::encode_secret() const {
  if (is_identity()) return {};
  if (!weierstrass_) return SecretBytes(edwards_);
  SecretBytes bytes(1 + 2 * group_->order.size());
  const std::size_t size =
      EC_POINT_point2oct(group_->weierstrass, weierstrass_.get(), POINT_CONVERSION_UNCOMPRESSED,
                         bytes.expose_for_write().data(), bytes.size(), nullptr);
  check(static_cast<int>(size), "EC_POINT_point2oct");
  return bytes;
}

Bytes Point::encode() const { return to_bytes(encode_secret().expose()); }

bool Point::is_identity() const {
  return weierstrass_ ? EC_POINT_is_at_infinity(group_->weierstrass, weierstrass_.get()) == 1
                      : edwards_ == kEdwardsIdentity;
}

bool Point::operator==(const Point& other) const {
  if (!weierstrass_) return edwards_ == other.edwards_;
  return EC_POINT_cmp(group_->weierstrass, weierstrass_.get(), other.weierstrass_.get(), nullptr) ==
         0;
}

Point Point::operator+(const Point& other) const {
  if (is_identity()) return other;
  if (weierstrass_) return {*group_, group_->curve->add(*weierstrass_, *other.weierstrass_)};
  Point sum(*group_);
  insist(crypto_core_ed25519_add(sum.edwards_.data(), edwards_.data(), other.edwards_.data()) == 0,
         Check::point);
  return sum;
}

Point Point::negated() const {
  Point result(*group_);
  if (weierstrass_) {
    check(EC_POINT_copy(result.weierstrass_.get(), weierstrass_.get()), "EC_POINT_copy");
    check(EC_POINT_invert(group_->weierstrass, result.weierstrass_.get(), nullptr),
          "EC_POINT_invert");
  } else {
    insist(crypto_core_ed25519_sub(result.edwards_.data(), kEdwardsIdentity.data(),
                                   edwards_.data()) == 0,
           Check::point);
  }
  return result;
}

Point Point::times(const Scalar& scalar) const {
  if (weierstrass_) return {*group_, group_->curve->multiply(*weierstrass_, scalar.expose())};
  Point product(*group_);
  if (crypto_scalarmult_ed25519_noclamp(product.edwards_.data(), scalar.encode().expose().data(),
                                        edwards_.data()) != 0) {
    return identity(*group_);  // libsodium refuses a zero scalar, and the identity.
  }
  return product;
}

Point Point::times_small(std::int64_t factor) const {
  if (factor == 0) return identity(*group_);
  const std::uint64_t bits = magnitude(factor);
  Point product = *this;
  for (std::uint64_t bit = std::bit_floor(bits) >> 1; bit != 0; bit >>= 1) {
    product = product + product;
    if ((bits & bit) != 0) product = product + *this;
  }
  return factor < 0 ? product.negated() : product;
}

Scalar open_scalars(const std::map<NodeId, Scalar>& values) {
  const PrimeGroup& group = values.begin()->second.group();
  const NodeSet set = nodes_of(values);
  Scalar sum = Scalar::of(group, 0);
  for (const auto& [i, value] : values) sum = sum + Scalar::of(group, lagrange(set, i)) * value;
  return sum;
}

Point open_points(const std::map<NodeId, Point>& points) {
  return open_from(points, nodes_of(points));
}

std::optional<Point> open_consistent(const std::map<NodeId, Point>& points, unsigned k) {
  NodeSet first = nodes_of(points);
  first.resize(k);
  for (const auto& [j, point] : points) {
    if (j <= first.back()) continue;
    const ScaledPoint predicted = interpolate(points, first, j);
    if (predicted.point != point.times_small(predicted.scale)) return std::nullopt;
  }
  return open_from(points, first);
}

}  // namespace qhsm::threshold
