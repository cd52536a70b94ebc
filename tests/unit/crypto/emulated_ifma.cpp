#include "emulated_ifma.hpp"

#include "crypto/modexp/ifma_kernel.hpp"

namespace qhsm::test {
namespace {

using modexp::Word;

// No function branches on a value, so the constant-time tests can use this too.
struct Lanes {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = Word;

  static constexpr Word kMask = (Word{1} << 52) - 1;

  [[gnu::noinline]] static Vector each(auto lane) {
    Vector v = {};
    for (std::size_t i = 0; i < 8; ++i) v[i] = lane(i);
    return v;
  }
  static unsigned __int128 product(Word a, Word b) {
    return static_cast<unsigned __int128>(a & kMask) * (b & kMask);
  }
  [[gnu::noinline]] static unsigned bits(auto lane) {
    unsigned all = 0;
    for (std::size_t i = 0; i < 8; ++i) all |= unsigned{lane(i)} << i;
    return all;
  }

  static Vector add_low(const Vector& sum, const Vector& a, const Vector& b) {
    return each([&](std::size_t i) { return sum[i] + (Word(product(a[i], b[i])) & kMask); });
  }
  static Vector add_high(const Vector& sum, const Vector& a, const Vector& b) {
    return each([&](std::size_t i) { return sum[i] + Word(product(a[i], b[i]) >> 52); });
  }
  template <std::size_t Count>
  static Vector spread(const Word* words) {
    return each([&](std::size_t i) { return words[i % Count]; });
  }
  template <std::size_t Count>
  static Vector spread_first(const Vector& v) {
    return each([&](std::size_t i) { return v[i % Count]; });
  }
  template <std::size_t First>
  static Vector window(const Vector& low, const Vector& high) {
    return each([&](std::size_t i) { return (i + First < 8 ? low : high)[(i + First) % 8]; });
  }
  static unsigned above(const Vector& a, const Vector& b) {
    return bits([&](std::size_t i) { return a[i] > b[i]; });
  }
  static unsigned equal(const Vector& a, const Vector& b) {
    return bits([&](std::size_t i) { return a[i] == b[i]; });
  }
  static Vector add_one(const Vector& v, unsigned lanes) {
    return each([&](std::size_t i) { return v[i] + (lanes >> i & 1); });
  }
  static Vector ones_where_equal(const Vector& a, const Vector& b) {
    return each([&](std::size_t i) { return Word{0} - (a[i] == b[i]); });
  }
};

}  // namespace

constinit const modexp::Kernel kEmulatedIfma = modexp::IfmaKernel<Lanes>::kernel("emulated_ifma");

}  // namespace qhsm::test
