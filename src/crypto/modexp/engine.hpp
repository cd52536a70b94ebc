// The implementations behind modexp.hpp. Their operands have been checked.
#pragma once

#include "crypto/modexp.hpp"

namespace qhsm::modexp {

enum class Exponent { secret, known };

struct Kernel;

void run_on_openssl(std::span<const Power> powers, Exponent exponent);
// Hands moduli that the kernel does not take to OpenSSL.
void run_on_kernel(const Kernel& kernel, std::span<const Power> powers, Exponent exponent);

Comb comb_of(const Modulus& modulus, const Number& base, std::size_t exponent_bits);

// The kernels that this CPU can run, the fastest first.
std::span<const Kernel* const> usable_kernels();

}  // namespace qhsm::modexp
