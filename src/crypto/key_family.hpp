// What keys.hpp does differently for each type of key.
#pragma once

#include "crypto/bignum.hpp"
#include "crypto/keys.hpp"

namespace qhsm {

// Integers arrive with no leading zeros, and the curve is of the right type.
struct KeyFamily {
  void (*check_public)(PublicKey& key);
  void (*complete)(KeyPair& pair);
  KeyPair (*generate)(const KeySpec& spec);
};

extern const KeyFamily kRsaKeys;
extern const KeyFamily kFiniteFieldKeys;  // DSA and DH.
extern const KeyFamily kCurveKeys;

inline void require_valid(bool holds, const char* why) {
  require(holds, CKR_ATTRIBUTE_VALUE_INVALID, why);
}

inline void require_consistent(bool holds) {
  require(holds, CKR_TEMPLATE_INCONSISTENT, "the parts of the key do not agree");
}

inline void require_modulus_bits(std::size_t bits, CK_RV otherwise) {
  require(bits >= kMinModulusBits && bits <= kMaxModulusBits, otherwise,
          "the modulus must have 1024 to 8192 bits");
}

// Sets the public value, which must agree with any that was given.
inline void settle_value(PublicKey& key, Bytes computed) {
  require_consistent(key.value.empty() || key.value == computed);
  key.value = std::move(computed);
}

// A secret integer as a KeyPair holds it. Its length in bytes is public.
inline SecretBytes to_key_part(const Number& number) {
  return number.to_secret((number.public_bit_length() + 7) / 8);
}

}  // namespace qhsm
