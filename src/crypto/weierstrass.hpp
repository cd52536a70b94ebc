// Points on the curves of KeyType::ec. Scalars are below the order, and may be secret.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/keys.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {

// a * G + b * point, where G is the group's generator. Either term may be null.
EcPoint point_sum(const EC_GROUP& group, const BIGNUM* a, const EC_POINT* point, const BIGNUM* b);

class WeierstrassCurve {
 public:
  // Made once for each curve, and never freed.
  static const WeierstrassCurve& of(Curve curve);

  const Modulus& order() const { return order_; }

  // Any SEC 1 form. Throws CKR_ATTRIBUTE_VALUE_INVALID if it is off the curve or at infinity.
  EcPoint decode(ByteView encoded) const;
  // Uncompressed.
  Bytes encode(const EC_POINT& point) const;

  EcPoint add(const EC_POINT& a, const EC_POINT& b) const;
  EcPoint multiply_base(const Number& scalar) const;
  EcPoint multiply(const EC_POINT& point, const Number& scalar) const;
  // a * G + b * point, for public scalars.
  EcPoint public_sum(const Number& a, const EC_POINT& point, const Number& b) const;
  // Empty at infinity.
  std::optional<Number> x_of(const EC_POINT& point) const;

 private:
  explicit WeierstrassCurve(const CurveInfo& info);
  EcPoint multiply_base_on_p384(const Number& scalar) const;

  Curve curve_;
  std::size_t size_;
  const EC_GROUP* group_;
  Modulus order_;
};

}  // namespace qhsm
