// The implementations behind modexp.hpp.
#pragma once

#include "crypto/modexp.hpp"

namespace qhsm {

// Its operands have been checked.
struct ModexpEngine {
  std::string_view name;
  void (*power)(std::span<const Power> powers);
  // The exponents are public and not zero, and have exactly exponent_bits.
  void (*public_power)(std::span<const Power> powers);
};

extern const ModexpEngine kOpenSslModexp;

}  // namespace qhsm
