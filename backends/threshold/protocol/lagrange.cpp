#include "threshold/protocol/lagrange.hpp"

#include <cstdlib>
#include <numeric>

namespace qhsm::threshold {

Fraction lagrange(const NodeSet& set, NodeId i, NodeId x) {
  Fraction product;
  for (const NodeId j : set) {
    if (j == i) continue;
    product.numerator *= std::int64_t{x} - j;
    product.denominator *= std::int64_t{i} - j;
  }
  const std::int64_t common =
      std::gcd(product.numerator, product.denominator) * (product.denominator < 0 ? -1 : 1);
  return {product.numerator / common, product.denominator / common};
}

std::uint64_t factorial(unsigned n) { return n < 2 ? 1 : n * factorial(n - 1); }

SignedNumber whole_lagrange(const NodeSet& set, NodeId i, unsigned n) {
  const auto [numerator, denominator] = lagrange(set, i);
  return {Number::of(factorial(n) / static_cast<std::uint64_t>(denominator)) *
              Number::of(static_cast<std::uint64_t>(std::abs(numerator))),
          numerator < 0};
}

}  // namespace qhsm::threshold
