#pragma once

#include "crypto/bignum.hpp"
#include "threshold/protocol/membership.hpp"

namespace qhsm::threshold {

// In lowest terms, with a positive denominator. With 16 nodes both parts are below 2^45.
struct Fraction {
  std::int64_t numerator = 1;
  std::int64_t denominator = 1;
};

// L_i(x) for the nodes of `set`, which has `i`.
Fraction lagrange(const NodeSet& set, NodeId i, NodeId x = 0);

std::uint64_t factorial(unsigned n);

struct SignedNumber {
  Number magnitude;
  bool negative = false;
};
// n! L_i(0), which is whole if no node of `set` is above n.
SignedNumber whole_lagrange(const NodeSet& set, NodeId i, unsigned n);

}  // namespace qhsm::threshold
