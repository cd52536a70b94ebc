#pragma once

#include <random>

#include "crypto/bignum.hpp"
#include "crypto/openssl.hpp"

namespace qhsm::test {

inline Bytes hex(std::string_view text) { return from_hex(text).value(); }

inline Bytes seeded_bytes(std::mt19937_64& random, std::size_t size) {
  Bytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
  return bytes;
}

// Below 2^bits. Half the time it is long runs of ones and zeros, which make carries travel.
inline Number seeded_number(std::mt19937_64& random, std::size_t bits) {
  Number number = Number::zero(std::max<std::size_t>(1, limbs_for(bits)));
  const std::uint64_t run = random() % 2 == 0 ? 2 : 1 + random() % 300;
  Limb* limbs = number.limbs().data();
  Limb bit = random() % 2;
  for (std::size_t i = 0; i < bits; ++i) {
    if (random() % run == 0) bit ^= 1;
    limbs[i / kLimbBits] |= bit << (i % kLimbBits);
  }
  return number;
}

inline Modulus seeded_modulus(std::mt19937_64& random, std::size_t bits) {
  Number number = seeded_number(random, bits);
  number.limbs().front() |= 1;
  number.limbs().back() |= Limb{1} << ((bits - 1) % kLimbBits);
  return Modulus(number);
}

inline Bignum bignum_of(const Number& number) { return to_bignum(number.to_public_bytes()); }
inline std::string hex_of(const Number& number) { return to_hex(number.to_public_bytes()); }

// What one of OpenSSL's BN functions gives, in the form of hex_of.
std::string by_openssl(auto function, const auto&... operands) {
  const Bignum result = new_bignum();
  if (!function(result.get(), bignum_of(operands).get()..., new_bignum_context().get())) {
    return "none";
  }
  return to_hex(to_bytes(*result));
}

}  // namespace qhsm::test
