// Between Number and OpenSSL's BIGNUM, without showing how many leading zeros a secret has.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {

// `value` is below 2^bits. The result may have leading zero limbs, which only OpenSSL's
// constant-time exponentiation and point multiplication expect.
Bignum to_secret_bignum(const Number& value, std::size_t bits);
Number to_number(const BIGNUM& value, std::size_t bits);

}  // namespace qhsm
