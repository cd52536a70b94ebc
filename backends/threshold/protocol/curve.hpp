// P-256, P-384 and Ed25519 behind one interface, on OpenSSL's and libsodium's arithmetic.
#pragma once

#include <map>

#include "threshold/protocol/abort.hpp"
#include "threshold/protocol/lagrange.hpp"

struct ec_group_st;
struct ec_point_st;
namespace qhsm {
class WeierstrassCurve;
}

namespace qhsm::threshold {

struct PrimeGroup {
  // Throws Abort for any other curve.
  static const PrimeGroup& of(Curve curve);

  Modulus order;
  // Both are null for Ed25519.
  const WeierstrassCurve* curve = nullptr;
  const ec_group_st* weierstrass = nullptr;
};

// A number modulo the order. It may be secret: it is wiped, and only inverse() takes variable time.
// Encodings are as long as the order; Ed25519's are little-endian.
class Scalar {
 public:
  Scalar(const PrimeGroup& group, Number reduced) : group_(&group), value_(std::move(reduced)) {}
  static Scalar of(const PrimeGroup& group, std::int64_t value);
  static Scalar of(const PrimeGroup& group, const Fraction& value);
  // Throws Abort unless `bytes` is the encoding of a scalar.
  static Scalar decode(const PrimeGroup& group, ByteView bytes, NodeId sender = 0);
  // Any number of bytes, in the curve's byte order.
  static Scalar reduce(const PrimeGroup& group, ByteView bytes);

  const PrimeGroup& group() const { return *group_; }
  const Number& expose() const { return value_; }
  SecretBytes encode() const;
  bool is_zero() const { return value_.is_zero(); }
  // Of a public scalar that is not zero.
  Scalar inverse() const;

  Scalar operator+(const Scalar& other) const;
  Scalar operator-(const Scalar& other) const;
  Scalar operator*(const Scalar& other) const;

 private:
  const PrimeGroup* group_;
  Number value_;
};

class Point {
 public:
  static Point identity(const PrimeGroup& group);
  static Point generator(const PrimeGroup& group);
  // In constant time.
  static Point generator_times(const Scalar& scalar);
  // Throws Abort unless `bytes` is an uncompressed SEC 1 point or an RFC 8032 one, in the
  // prime-order subgroup and not the identity.
  static Point decode(const PrimeGroup& group, ByteView bytes, NodeId sender = 0);
  // For what encode() wrote or decode() has accepted; it skips the subgroup check.
  static Point decode_trusted(const PrimeGroup& group, ByteView bytes);
  // decode(bytes).times(scalar) for Ed25519, where the product does the same checks anyway.
  static Point decode_times(ByteView bytes, const Scalar& scalar, NodeId sender);

  const PrimeGroup& group() const { return *group_; }
  // Empty for the identity.
  Bytes encode() const;
  SecretBytes encode_secret() const;
  bool is_identity() const;
  bool operator==(const Point& other) const;
  Point operator+(const Point& other) const;
  // In constant time.
  Point times(const Scalar& scalar) const;
  // By doubling and adding, so the factor must be public.
  Point times_small(std::int64_t factor) const;

 private:
  explicit Point(const PrimeGroup& group);
  Point(const PrimeGroup& group, std::shared_ptr<ec_point_st> weierstrass)
      : group_(&group), weierstrass_(std::move(weierstrass)) {}
  Point negated() const;

  const PrimeGroup* group_;
  std::shared_ptr<ec_point_st> weierstrass_;
  std::array<std::uint8_t, 32> edwards_{1};
};

// The sum of L_i times each value.
Scalar open_scalars(const std::map<NodeId, Scalar>& values);
Point open_points(const std::map<NodeId, Point>& points);
// Opens the first k, if they predict each of the others.
std::optional<Point> open_consistent(const std::map<NodeId, Point>& points, unsigned k);

}  // namespace qhsm::threshold
