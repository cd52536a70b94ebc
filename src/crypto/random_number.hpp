// Numbers from hedged bytes.
#pragma once

#include "crypto/bignum.hpp"

namespace qhsm {

// The low `bits` of `random`, which has at least that many.
Number low_bits(ByteView random, std::size_t bits);

// Uniform in [1, bound) if `random`, of the bound's size, is uniform. Empty at most half the time.
std::optional<Number> candidate_below(const Modulus& bound, ByteView random);

// For new keys.
Number random_bits(std::size_t bits);
Number random_below(const Modulus& bound);
// The top two bits are set.
Number random_prime(std::size_t bits);
// One more than a multiple of twice `factor`.
Number random_prime_with_factor(std::size_t bits, const Number& factor);
// (p - 1) / 2 is prime too, and 2 generates the subgroup of that order.
Number random_safe_prime(std::size_t bits);

// Fermat's test, in constant time. It catches damage, not a number that was built to pass.
bool looks_prime(const Modulus& candidate);

}  // namespace qhsm
