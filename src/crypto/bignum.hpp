// Unsigned integers of a fixed, public width. Time and memory access depend on widths alone, never
// on values, except where a name says `public`. A function that returns bool reveals that one bit.
#pragma once

#include <climits>
#include <optional>

#include "base/secret.hpp"

namespace qhsm {

using Limb = unsigned long;  // GMP's.
inline constexpr std::size_t kLimbBits = sizeof(Limb) * CHAR_BIT;

constexpr std::size_t limbs_for(std::size_t bits) { return (bits + kLimbBits - 1) / kLimbBits; }

// Wiped on release. Small ones, up to the product of two P-521 scalars, need no allocation.
class Number {
 public:
  Number() = default;
  Number(const Number& other);
  Number(Number&& other) noexcept;
  Number& operator=(Number other) noexcept;
  ~Number();

  static Number zero(std::size_t width);
  static Number of(std::uint64_t value);
  static Number power_of_two(std::size_t exponent);
  // Big-endian. The width is the least that holds that many bytes, and at least one limb.
  static Number from_bytes(ByteView bytes);
  // Least significant first.
  static Number from_limbs(std::span<const Limb> limbs);

  // In limbs.
  std::size_t width() const { return width_; }
  std::span<const Limb> limbs() const { return {large_ ? large_.get() : small_.data(), width_}; }
  std::span<Limb> limbs() { return {large_ ? large_.get() : small_.data(), width_}; }

  // These three pad with zeros, or drop the top if the value does not fit.
  Number resized(std::size_t width) const;
  void write(MutableBytes big_endian) const;
  SecretBytes to_secret(std::size_t size) const;
  // With no leading zeros.
  Bytes to_public_bytes() const;

  // 0 or 1; 0 past the width.
  Limb bit(std::size_t index) const;
  std::size_t public_bit_length() const;
  bool is_zero() const;
  bool is_odd() const;
  // Whether it is below 2^bits.
  bool fits(std::size_t bits) const;

 private:
  std::size_t width_ = 0;
  std::unique_ptr<Limb[]> large_;
  std::array<Limb, 18> small_;
};

// Widths may differ in all of these.
bool operator==(const Number& a, const Number& b);
bool operator<(const Number& a, const Number& b);
// One limb wider than the wider operand.
Number operator+(const Number& a, const Number& b);
// As wide as the wider operand; wraps if a < b.
Number operator-(const Number& a, const Number& b);
// As wide as both together.
Number operator*(const Number& a, const Number& b);

struct Division {
  Number quotient;
  Number remainder;
};
// The divisor is not zero. Its length and its top few bits are treated as public.
Division divide(const Number& dividend, const Number& divisor);

// The inverse modulo any number above 1, if there is one.
std::optional<Number> public_inverse(const Number& value, const Number& modulus);

// An odd modulus above 1, prepared. Only its length in bits is public. Operands are below it and
// may have any width; results have its width. Immutable, so threads may share it.
class Modulus {
 public:
  // Throws CKR_ARGUMENTS_BAD if `value` is even or 1.
  explicit Modulus(const Number& value);
  explicit Modulus(ByteView big_endian) : Modulus(Number::from_bytes(big_endian)) {}
  // Skips the preparation, given the parts of an earlier one.
  Modulus(Number value, Number r_squared, std::size_t bits);

  const Number& value() const { return value_; }
  std::size_t width() const { return value_.width(); }
  std::size_t bits() const { return bits_; }
  // In bytes.
  std::size_t size() const { return (bits_ + 7) / 8; }

  // Takes a number of any size.
  Number reduce(const Number& a) const;
  // Quicker, for a number below 16 times the modulus.
  Number reduce_small(const Number& a) const;
  Number add(const Number& a, const Number& b) const;
  Number subtract(const Number& a, const Number& b) const;
  Number multiply(const Number& a, const Number& b) const;
  // The exponent is not zero. modexp.hpp is faster where it has a vector kernel.
  Number raise_to_public(const Number& base, const Number& exponent) const;
  // Inverts a secret by inverting its product with `blind`, which is fresh, uniform and secret.
  // Empty if either has no inverse.
  std::optional<Number> blinded_inverse(const Number& a, const Number& blind) const;

  // For chains of products: a * b / R, where R is 2 to the width in bits.
  Number montgomery_multiply(const Number& a, const Number& b) const;
  const Number& r_squared() const { return r_squared_; }
  // -1 / value, modulo one limb.
  Limb negated_inverse() const { return negated_inverse_; }

 private:
  Limb divide_by_r(Number& wide, Number& result) const;
  Number montgomery_reduce(Number& wide) const;

  Number value_;
  Number r_squared_;
  Limb negated_inverse_ = 0;
  std::size_t bits_ = 0;
};

}  // namespace qhsm
