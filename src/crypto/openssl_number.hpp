// Between Number and OpenSSL's BIGNUM, without showing how many leading zeros a secret has.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {

// `value` is below 2^bits. The result may have leading zero limbs, which only OpenSSL's
// constant-time exponentiation and point multiplication expect.
Bignum to_secret_bignum(const Number& value, std::size_t bits);
Number to_number(const BIGNUM& value, std::size_t bits);

// OpenSSL frees two things unwiped: its copy of a point's scalar on P-224, P-256 and P-521, and a
// word made from the modulus of an exponentiation. Allocators hand out first the blocks that were
// freed last, so a call right after such an operation takes them back and clears them.
void wipe_freed_scalars(std::size_t size);
void wipe_freed_moduli();

}  // namespace qhsm
