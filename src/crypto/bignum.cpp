#include "crypto/bignum.hpp"

#include <gmp.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/owned.hpp"
#include "crypto/declassify.hpp"

namespace qhsm {
namespace {

static_assert(std::is_same_v<Limb, mp_limb_t> && GMP_NAIL_BITS == 0);

mp_size_t count(std::size_t width) { return static_cast<mp_size_t>(width); }
Limb* limbs(Number& number) { return number.limbs().data(); }
const Limb* limbs(const Number& number) { return number.limbs().data(); }
Number scratch(mp_size_t width) { return Number::zero(static_cast<std::size_t>(width)); }

Limb limb_or_zero(const Number& number, std::size_t index) {
  return index < number.width() ? limbs(number)[index] : 0;
}

Limb swap_to_big_endian(Limb limb) {
  if constexpr (std::endian::native == std::endian::big) return limb;
  if constexpr (sizeof(Limb) == 8) return static_cast<Limb>(__builtin_bswap64(limb));
  return __builtin_bswap32(static_cast<std::uint32_t>(limb));
}

Limb add_into(Number& sum, const Number& term, Limb condition = 1) {
  return mpn_cnd_add_n(condition, limbs(sum), limbs(sum), limbs(term), count(term.width()));
}
Limb subtract_from(Number& rest, const Number& term, Limb condition = 1) {
  return mpn_cnd_sub_n(condition, limbs(rest), limbs(rest), limbs(term), count(term.width()));
}

// `a` is at least as wide as `b`, and the product as wide as both together.
void multiply_into(Number& product, const Number& a, const Number& b) {
  const mp_size_t a_width = count(a.width()), b_width = count(b.width());
  if (&a == &b) {
    Number space = scratch(mpn_sec_sqr_itch(a_width));
    mpn_sec_sqr(limbs(product), limbs(a), a_width, limbs(space));
  } else {
    Number space = scratch(mpn_sec_mul_itch(a_width, b_width));
    mpn_sec_mul(limbs(product), limbs(a), a_width, limbs(b), b_width, limbs(space));
  }
}

// Brings `carry`:`value`, which is below twice the modulus, below it.
void reduce_once(Number& value, Limb carry, const Number& modulus) {
  const Limb borrow = subtract_from(value, modulus);
  add_into(value, modulus, borrow & ~carry);
}

}  // namespace

Number Number::zero(std::size_t width) {
  Number number;
  if (width > number.small_.size()) number.large_ = std::make_unique_for_overwrite<Limb[]>(width);
  number.width_ = width;
  std::ranges::fill(number.limbs(), 0);
  return number;
}

Number::Number(const Number& other) : Number(from_limbs(other.limbs())) {}

Number::Number(Number&& other) noexcept : width_(other.width_), large_(std::move(other.large_)) {
  if (large_) {
    other.width_ = 0;
  } else {
    std::ranges::copy(other.limbs(), small_.begin());
  }
}

Number& Number::operator=(Number other) noexcept {
  std::destroy_at(this);
  std::construct_at(this, std::move(other));
  return *this;
}

Number::~Number() { wipe(limbs().data(), limbs().size_bytes()); }

Number Number::of(std::uint64_t value) {
  Number number = zero(limbs_for(64));
  for (std::size_t i = 0; i < number.width(); ++i) {
    number.limbs()[i] = static_cast<Limb>(value >> (i * kLimbBits));
  }
  return number;
}

Number Number::power_of_two(std::size_t exponent) {
  Number number = zero(exponent / kLimbBits + 1);
  number.limbs().back() = Limb{1} << (exponent % kLimbBits);
  return number;
}

Number Number::from_bytes(ByteView bytes) {
  Number number = zero(std::max<std::size_t>(1, limbs_for(8 * bytes.size())));
  Limb* limb = number.limbs().data();
  for (; bytes.size() >= sizeof(Limb); bytes = bytes.first(bytes.size() - sizeof(Limb)), ++limb) {
    std::memcpy(limb, bytes.last(sizeof(Limb)).data(), sizeof(Limb));
    *limb = swap_to_big_endian(*limb);
  }
  for (const std::uint8_t byte : bytes) *limb = *limb << 8 | byte;
  return number;
}

Number Number::from_limbs(std::span<const Limb> limbs) {
  Number number = zero(limbs.size());
  std::ranges::copy(limbs, number.limbs().begin());
  return number;
}

Number Number::resized(std::size_t width) const {
  Number number = zero(width);
  std::ranges::copy(limbs().first(std::min(width, width_)), number.limbs().begin());
  return number;
}

void Number::write(MutableBytes out) const {
  std::size_t index = 0;
  for (; out.size() >= sizeof(Limb); out = out.first(out.size() - sizeof(Limb))) {
    const Limb limb = swap_to_big_endian(limb_or_zero(*this, index++));
    std::memcpy(out.last(sizeof(Limb)).data(), &limb, sizeof(Limb));
  }
  Limb top = limb_or_zero(*this, index);
  for (std::size_t i = out.size(); i-- > 0; top >>= 8) out[i] = static_cast<std::uint8_t>(top);
}

SecretBytes Number::to_secret(std::size_t size) const {
  SecretBytes bytes(size);
  write(bytes.expose_for_write());
  return bytes;
}

Bytes Number::to_public_bytes() const {
  Bytes bytes((public_bit_length() + 7) / 8);
  write(bytes);
  return bytes;
}

Limb Number::bit(std::size_t index) const {
  return limb_or_zero(*this, index / kLimbBits) >> (index % kLimbBits) & 1;
}

std::size_t Number::public_bit_length() const {
  for (std::size_t i = width_; i-- > 0;) {
    if (limbs()[i] != 0) return i * kLimbBits + std::bit_width(limbs()[i]);
  }
  return 0;
}

bool Number::is_zero() const { return fits(0); }
bool Number::is_odd() const { return declassify(bit(0)) != 0; }

bool Number::fits(std::size_t bits) const {
  Limb excess = limb_or_zero(*this, bits / kLimbBits) >> (bits % kLimbBits);
  for (std::size_t i = bits / kLimbBits + 1; i < width_; ++i) excess |= limbs()[i];
  return declassify(excess == 0);
}

bool operator==(const Number& a, const Number& b) {
  Limb difference = 0;
  for (std::size_t i = 0; i < std::max(a.width(), b.width()); ++i) {
    difference |= limb_or_zero(a, i) ^ limb_or_zero(b, i);
  }
  return declassify(difference == 0);
}

bool operator<(const Number& a, const Number& b) {
  const std::size_t width = std::max({a.width(), b.width(), std::size_t{1}});
  Number rest = a.resized(width);
  return declassify(subtract_from(rest, b.resized(width))) != 0;
}

Number operator+(const Number& a, const Number& b) {
  Number sum = a.resized(std::max(a.width(), b.width()) + 1);
  add_into(sum, b.resized(sum.width()));
  return sum;
}

Number operator-(const Number& a, const Number& b) {
  Number rest = a.resized(std::max({a.width(), b.width(), std::size_t{1}}));
  subtract_from(rest, b.resized(rest.width()));
  return rest;
}

Number operator*(const Number& a, const Number& b) {
  if (a.width() < b.width()) return b * a;
  Number product = Number::zero(a.width() + b.width());
  if (b.width() != 0) multiply_into(product, a, b);
  return product;
}

Division divide(const Number& dividend, const Number& divisor) {
  const std::size_t width = limbs_for(divisor.public_bit_length());
  require(width != 0, CKR_ARGUMENTS_BAD, "division by zero");
  Number rest = dividend.resized(std::max(dividend.width(), width));
  Number quotient = Number::zero(rest.width());
  Number space = scratch(mpn_sec_div_qr_itch(count(rest.width()), count(width)));
  const Limb top = mpn_sec_div_qr(limbs(quotient), limbs(rest), count(rest.width()), limbs(divisor),
                                  count(width), limbs(space));
  quotient.limbs()[rest.width() - width] = top;
  return {std::move(quotient), rest.resized(width)};
}

std::optional<Number> public_inverse(const Number& value, const Number& modulus) {
  require(!modulus.fits(1), CKR_ARGUMENTS_BAD, "a modulus must be above 1");
  mpz_t value_view, modulus_view, inverse;
  mpz_init(inverse);
  const Owned<__mpz_struct, mpz_clear> owner(inverse);
  if (mpz_invert(inverse, mpz_roinit_n(value_view, limbs(value), count(value.width())),
                 mpz_roinit_n(modulus_view, limbs(modulus), count(modulus.width()))) == 0) {
    return std::nullopt;
  }
  return Number::from_limbs({mpz_limbs_read(inverse), mpz_size(inverse)}).resized(modulus.width());
}

Modulus::Modulus(Number value, Number r_squared, std::size_t bits)
    : value_(std::move(value)), r_squared_(std::move(r_squared)), bits_(bits) {
  // Newton's iteration: an odd number is its own inverse to 3 bits, and each step doubles that.
  const Limb low = limb_or_zero(value_, 0);
  Limb inverse = low;
  for (std::size_t good = 3; good < kLimbBits; good *= 2) inverse *= 2 - low * inverse;
  negated_inverse_ = 0 - inverse;
}

Modulus::Modulus(const Number& value)
    : Modulus(value.resized(limbs_for(value.public_bit_length())), {}, value.public_bit_length()) {
  require(value_.is_odd() && bits_ > 1, CKR_ARGUMENTS_BAD, "a modulus must be odd and above 1");
  // Doubling gives R * 2^width, and each squaring then doubles that power. A division would be
  // shorter, but GMP's looks up the top of the divisor in a table.
  Number power = Number::power_of_two(bits_ - 1);
  for (std::size_t i = bits_ - 1; i < width() * (kLimbBits + 1); ++i) {
    reduce_once(power, add_into(power, power), value_);
  }
  for (std::size_t i = 1; i < kLimbBits; i *= 2) power = montgomery_multiply(power, power);
  r_squared_ = std::move(power);
}

// Sets `result` to `wide` / R, but for a multiple of the modulus, and returns its carry.
Limb Modulus::divide_by_r(Number& wide, Number& result) const {
  const mp_size_t size = count(width());
  Limb* const low = limbs(wide);
  // Each step clears one limb, which then keeps that step's carry.
  for (Limb* limb = low; limb != low + size; ++limb) {
    *limb = mpn_addmul_1(limb, limbs(value_), size, *limb * negated_inverse_);
  }
  return mpn_cnd_add_n(1, limbs(result), low + size, low, size);
}

// `wide` is below value * R.
Number Modulus::montgomery_reduce(Number& wide) const {
  if (wide.width() != 2 * width()) wide = wide.resized(2 * width());
  Number result = Number::zero(width());
  reduce_once(result, divide_by_r(wide, result), value_);
  return result;
}

Number Modulus::raise_to_public(const Number& base, const Number& exponent) const {
  const Number entered = montgomery_multiply(base, r_squared_);
  Number result = entered, wide = Number::zero(2 * width());
  // Along the way it is enough to stay below R.
  const auto multiply_by = [&](const Number& factor) {
    multiply_into(wide, result, factor);
    subtract_from(result, value_, divide_by_r(wide, result));
  };
  for (std::size_t bit = exponent.public_bit_length() - 1; bit-- > 0;) {
    multiply_by(result);
    if (exponent.bit(bit) != 0) multiply_by(entered);
  }
  return montgomery_reduce(result);
}

Number Modulus::montgomery_multiply(const Number& a, const Number& b) const {
  Number product = a * b;
  return montgomery_reduce(product);
}

Number Modulus::multiply(const Number& a, const Number& b) const {
  return montgomery_multiply(montgomery_multiply(a, b), r_squared_);
}

// Horner's rule, with R as the base.
Number Modulus::reduce(const Number& a) const {
  Number rest = Number::zero(width());
  for (std::size_t part = (a.width() + width() - 1) / width(); part-- > 0;) {
    Number wide = Number::zero(2 * width());
    const auto digits = a.limbs().subspan(part * width());
    std::ranges::copy(digits.first(std::min(width(), digits.size())), limbs(wide));
    std::ranges::copy(rest.limbs(), limbs(wide) + width());
    rest = montgomery_multiply(montgomery_reduce(wide), r_squared_);
  }
  return rest;
}

Number Modulus::reduce_small(const Number& a) const {
  Number rest = a.resized(width() + 1), multiple = value_.resized(width() + 1);
  mpn_lshift(limbs(multiple), limbs(multiple), count(multiple.width()), 4);
  for (int halving = 0; halving < 4; ++halving) {
    mpn_rshift(limbs(multiple), limbs(multiple), count(multiple.width()), 1);
    reduce_once(rest, 0, multiple);
  }
  return rest.resized(width());
}

Number Modulus::add(const Number& a, const Number& b) const {
  Number sum = a.resized(width());
  reduce_once(sum, add_into(sum, b.resized(width())), value_);
  return sum;
}

Number Modulus::subtract(const Number& a, const Number& b) const {
  Number rest = a.resized(width());
  add_into(rest, value_, subtract_from(rest, b.resized(width())));
  return rest;
}

std::optional<Number> Modulus::blinded_inverse(const Number& a, const Number& blind) const {
  // The two factors of 1 / R cancel.
  Number blinded = montgomery_multiply(a, blind);
  for (Limb& limb : blinded.limbs()) limb = declassify(limb);
  const std::optional<Number> inverse = public_inverse(blinded, value_);
  if (!inverse) return std::nullopt;
  return montgomery_multiply(*inverse, blind);
}

}  // namespace qhsm
