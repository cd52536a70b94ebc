// Modular exponentiation, on vector units where the CPU has them and through OpenSSL otherwise.
// QHSM_MODEXP=openssl or avx2 picks a slower one. Callers wipe the stack, with a WipeScope.
#pragma once

#include "crypto/bignum.hpp"

namespace qhsm {

inline constexpr std::size_t kMaxExponentBits = 32768;

// What the exponentiations of one base can share (Lim and Lee, CRYPTO 1994). Making it takes two
// thirds of one's time, and each then takes two fifths.
struct Comb {
  static constexpr std::size_t kTeeth = 5;

  std::size_t spacing = 0;
  std::array<Number, kTeeth> teeth;  // base^(2^(spacing * j))
};
// Empty if it would save nothing: OpenSSL cannot use one.
std::optional<Comb> make_comb(const Modulus& modulus, const Number& base,
                              std::size_t exponent_bits);

// result = base^exponent. The base is below the modulus, and the exponent below 2^exponent_bits.
struct Power {
  const Modulus& modulus;
  const Number& base;
  const Number& exponent;
  std::size_t exponent_bits;
  Number& result;
  const Comb* comb = nullptr;  // Made for this modulus, base and exponent_bits.
};

// Time and memory access depend only on exponent_bits and the length of the modulus. Neighbours
// whose moduli have one width share a pass in pairs, which costs less than a pass each. Throws
// CKR_ARGUMENTS_BAD if an operand is out of range.
void power(std::span<const Power> powers);
Number power(const Modulus& modulus, const Number& base, const Number& exponent,
             std::size_t exponent_bits);

// Faster for short exponents. Its time shows the exponent, but still nothing of base or modulus.
Number public_power(const Modulus& modulus, const Number& base, const Number& exponent);
// Here each exponent is not zero, and has exactly exponent_bits.
void public_power(std::span<const Power> powers);

// The implementation in use: "ifma", "avx2" or "openssl".
std::string_view modexp_name();

}  // namespace qhsm
