// The kernel for AVX-512 IFMA, with 52-bit digits and the whole sum in registers. It is written
// over a type that supplies the few instructions it needs, so that tests can run it on any CPU.
#pragma once

#include "crypto/modexp/kernel.hpp"
#include "crypto/modexp/select.hpp"

namespace qhsm::modexp {

// Lanes has a Vector of eight words, with the usual operators, and these functions:
// - add_low(s, a, b), add_high: s plus the low or high half of the product of a's and b's 52 bits.
// - spread<N>(words), spread_first<N>(v): N words from memory, or the first N lanes, repeated.
// - window<N>(low, high): lanes N to N + 7 of the sixteen.
// - above(a, b), equal(a, b): a bit for each lane.
// - add_one(v, bits): adds 1 in the lanes whose bit is set.
// - ones_where_equal(a, b): a mask in each lane.
template <class Lanes>
class IfmaKernel {
  using Vector = typename Lanes::Vector;

  static constexpr std::size_t kLanes = 8;
  static constexpr std::size_t kBits = 52;
  static constexpr Word kMask = (Word{1} << kBits) - 1;

  // The lengths that are compiled, in vectors: each fits a common size of key.
  static constexpr std::size_t kLengths[] = {3, 5, 8, 10, 15, 20};
  static constexpr std::size_t kLengthCount = sizeof(kLengths) / sizeof(kLengths[0]);

  static const Vector* vectors(const Word* words) { return reinterpret_cast<const Vector*>(words); }

  template <std::size_t Streams, std::size_t Length>
  static void multiply_at(const Context& context, Word* out, const Word* a_words, const Word* b) {
    const Vector *a = vectors(a_words), *fold = vectors(context.folds),
                 *m = vectors(context.modulus);
    constexpr Vector kZero = {};
    constexpr Vector kFirstDigit = {~Word{0}, Streams == 2 ? ~Word{0} : 0};
    Vector sum[Length];
    // Drops the lowest digit of `sum`, all but its carry, and adds what `addend` gives.
    const auto shift_and_add = [&](auto addend) __attribute__((always_inline)) {
      const Vector carry = sum[0] >> kBits & kFirstDigit;
#pragma GCC unroll 20
      for (std::size_t v = 0; v < Length; ++v) {
        const Vector next = v + 1 < Length ? sum[v + 1] : kZero;
        const Vector shifted = Lanes::template window<Streams>(sum[v], next);
        sum[v] = (v == 0 ? shifted + carry : shifted) + addend(v);
      }
    };

    // The high half of a product belongs one place up, so it is added a step after the low half.
    Vector factor = Lanes::template spread<Streams>(b);
    Vector dropped = kZero;
#pragma GCC unroll 20
    for (std::size_t v = 0; v < Length; ++v) sum[v] = Lanes::add_low(kZero, a[v], factor);
    for (std::size_t step = 1; step < context.shape.steps; ++step) {
      const Vector next_factor = Lanes::template spread<Streams>(b + step * Streams);
      const Vector lowest = Lanes::template spread_first<Streams>(sum[0]);
      // What is known earliest comes first: only the last term waits for the step before.
      shift_and_add([&](std::size_t v) {
        const Vector products =
            Lanes::add_low(Lanes::add_high(kZero, a[v], factor), a[v], next_factor);
        return Lanes::add_low(Lanes::add_high(products, fold[v], dropped), fold[v], lowest);
      });
      factor = next_factor;
      dropped = lowest;
    }

    const Vector quotient =
        Lanes::add_low(kZero, Lanes::template spread_first<Streams>(sum[0]),
                       Lanes::template spread<Streams>(context.negated_inverse));
#pragma GCC unroll 20
    for (std::size_t v = 0; v < Length; ++v) sum[v] = Lanes::add_low(sum[v], m[v], quotient);
    shift_and_add([&](std::size_t v) {
      const Vector rest = Lanes::add_high(Lanes::add_high(kZero, a[v], factor), fold[v], dropped);
      return Lanes::add_high(rest, m[v], quotient);
    });

    Carries<Streams> carries;
#pragma GCC unroll 20
    for (std::size_t v = 0; v < Length; ++v)
      reinterpret_cast<Vector*>(out)[v] = carries.pass(sum[v]);
  }

  // Brings each digit below 2^52, a vector at a time from the lowest.
  template <std::size_t Streams>
  class Carries {
   public:
    [[gnu::always_inline]] Vector pass(Vector columns) {
      const Vector excess = columns >> kBits;
      const Vector digits =
          (columns & kMask) + Lanes::template window<kLanes - Streams>(excess_, excess);
      excess_ = excess;

      // What is left is at most 1, but may run through any number of full digits. Adding the lanes'
      // bits as integers finds how far; the other stream's lanes just hand it on.
      const Vector full = Vector{} + kMask;
      const unsigned overflowed = Lanes::above(digits, full), filled = Lanes::equal(digits, full);
      unsigned receivers = 0;
#pragma GCC unroll 2
      for (std::size_t stream = 0; stream < Streams; ++stream) {
        const unsigned own = Streams == 1 ? 0xffU : 0x55U << stream;
        const unsigned passing = filled | (0xff ^ own);
        const unsigned total = 2 * (overflowed & own) + passing + ripple_[stream];
        receivers |= (total ^ passing) & own;
        ripple_[stream] = total >> kLanes;
      }
      return Lanes::add_one(digits, receivers) & kMask;
    }

   private:
    Vector excess_ = {};
    unsigned ripple_[Streams] = {};
  };

  template <std::size_t Choice = 0>
  static void multiply(const Context& context, Word* out, const Word* a, const Word* b) {
    constexpr std::size_t kLength = kLengths[Choice];
    if constexpr (Choice + 1 < kLengthCount) {
      if (context.shape.vectors != kLength) return multiply<Choice + 1>(context, out, a, b);
    }
    (context.shape.streams == 1 ? multiply_at<1, kLength> : multiply_at<2, kLength>)(context, out,
                                                                                     a, b);
  }

  static Shape shape_for(std::size_t modulus_bits, std::size_t streams) {
    const std::size_t digits = (modulus_bits + kSpareBits + kBits - 1) / kBits;
    for (const std::size_t length : kLengths) {
      if (length * kLanes >= digits * streams) return {streams, kBits, kLanes, length, digits, 1};
    }
    return {};
  }

 public:
  static constexpr Kernel kernel(const char* name) {
    return {name, shape_for, multiply<>, select<Lanes>};
  }
};

}  // namespace qhsm::modexp
