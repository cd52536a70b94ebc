// Public numbers modulo N, encoded at N's length.
#pragma once

#include "crypto/bignum.hpp"

namespace qhsm::threshold {

// Empty unless it is in [1, N).
inline std::optional<Number> decode_residue(const Modulus& modulus, ByteView bytes) {
  if (bytes.size() != modulus.size()) return std::nullopt;
  Number value = Number::from_bytes(bytes);
  if (value.is_zero() || !(value < modulus.value())) return std::nullopt;
  return value;
}

inline Bytes encode_residue(const Modulus& modulus, const Number& value) {
  Bytes bytes(modulus.size());
  value.write(bytes);
  return bytes;
}

}  // namespace qhsm::threshold
