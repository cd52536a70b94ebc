#include "crypto/modexp.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "crypto/modexp/engine.hpp"
#include "crypto/modexp/kernel.hpp"

namespace qhsm {
namespace {

// Null for OpenSSL.
const modexp::Kernel* chosen_kernel() {
  static const modexp::Kernel* const chosen = []() -> const modexp::Kernel* {
    const char* setting = secure_getenv("QHSM_MODEXP");
    const std::string_view wanted = setting != nullptr ? setting : "";
    const auto usable = modexp::usable_kernels();
    for (const modexp::Kernel* kernel : usable) {
      if (wanted == kernel->name) return kernel;
    }
    return wanted == "openssl" || usable.empty() ? nullptr : usable.front();
  }();
  return chosen;
}

void run(std::span<const Power> powers, modexp::Exponent exponent) {
  for (const Power& job : powers) {
    require(job.base < job.modulus.value() && job.exponent_bits <= kMaxExponentBits &&
                job.exponent.fits(job.exponent_bits) &&
                (job.comb == nullptr || job.exponent_bits <= job.comb->spacing * Comb::kTeeth),
            CKR_ARGUMENTS_BAD, "an operand of an exponentiation is out of range");
  }
#ifdef __x86_64__
  if (chosen_kernel() != nullptr) return modexp::run_on_kernel(*chosen_kernel(), powers, exponent);
#endif
  modexp::run_on_openssl(powers, exponent);
}

}  // namespace

std::span<const modexp::Kernel* const> modexp::usable_kernels() {
#ifdef __x86_64__
  static constexpr std::array kKernels = {&kIfma, &kAvx2};
  if (!__builtin_cpu_supports("avx2")) return {};
  return std::span(kKernels).last(__builtin_cpu_supports("avx512ifma") ? 2 : 1);
#else
  return {};
#endif
}

void power(std::span<const Power> powers) { run(powers, modexp::Exponent::secret); }
void public_power(std::span<const Power> powers) { run(powers, modexp::Exponent::known); }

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

std::optional<Comb> make_comb(const Modulus& modulus, const Number& base,
                              std::size_t exponent_bits) {
  if (chosen_kernel() == nullptr) return std::nullopt;
  return modexp::comb_of(modulus, base, exponent_bits);
}

Comb modexp::comb_of(const Modulus& modulus, const Number& base, std::size_t exponent_bits) {
  Comb comb{.spacing = exponent_bits / Comb::kTeeth + 1, .teeth = {base}};
  for (std::size_t j = 1; j < Comb::kTeeth; ++j) {
    comb.teeth[j] = public_power(modulus, comb.teeth[j - 1], Number::power_of_two(comb.spacing));
  }
  return comb;
}

std::string_view modexp_name() {
  return chosen_kernel() != nullptr ? chosen_kernel()->name : "openssl";
}

}  // namespace qhsm
