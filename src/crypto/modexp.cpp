#include "crypto/modexp.hpp"

#include "base/error.hpp"
#include "crypto/modexp_engine.hpp"

namespace qhsm {
namespace {

const ModexpEngine& engine() { return kOpenSslModexp; }

void check_range(const Power& job) {
  require(job.base < job.modulus.value() && job.exponent_bits <= kMaxExponentBits &&
              job.exponent.fits(job.exponent_bits),
          CKR_ARGUMENTS_BAD, "an operand of an exponentiation is out of range");
}

}  // namespace

void power(std::span<const Power> powers) {
  for (const Power& job : powers) check_range(job);
  engine().power(powers);
}

Number power(const Modulus& modulus, const Number& base, const Number& exponent,
             std::size_t exponent_bits) {
  Number result;
  power(std::array{Power{modulus, base, exponent, exponent_bits, result}});
  return result;
}

Number public_power(const Modulus& modulus, const Number& base, const Number& exponent) {
  Number result = Number::of(1).resized(modulus.width());
  const Power job{modulus, base, exponent, exponent.public_bit_length(), result};
  if (job.exponent_bits != 0) public_power({&job, 1});
  return result;
}

void public_power(std::span<const Power> powers) {
  for (const Power& job : powers) check_range(job);
  engine().public_power(powers);
}

std::string_view modexp_name() { return engine().name; }

}  // namespace qhsm
