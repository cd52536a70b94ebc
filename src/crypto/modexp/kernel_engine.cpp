// Exponentiation over a Kernel: conversion to and from digits, and the walk along the exponent.
#include <algorithm>

#include "crypto/modexp/engine.hpp"
#include "crypto/modexp/kernel.hpp"

namespace qhsm::modexp {
namespace {

using Wide = unsigned __int128;

// Below this many limbs a vector is mostly empty.
constexpr std::size_t kMinWidth = 8;

// `count` bits, at most 63, from `first` on. The position is public.
Word bits_at(std::span<const Limb> limbs, std::size_t first, std::size_t count) {
  const auto limb = [&](std::size_t i) -> Wide { return i < limbs.size() ? limbs[i] : 0; };
  const Wide pair = limb(first / kLimbBits) | limb(first / kLimbBits + 1) << kLimbBits;
  return static_cast<Word>(pair >> (first % kLimbBits)) & ((Word{1} << count) - 1);
}

const Number& base_of(const Power& job) { return job.base; }

// One or two exponentiations, side by side.
class Pass {
 public:
  Pass(const Kernel& kernel, const Shape& shape, std::span<const Power> jobs, std::size_t entries)
      : kernel_(kernel),
        jobs_(jobs),
        words_(shape.vectors * shape.lanes),
        memory_(Number::zero((kFixedNumbers + shape.folds + entries) * words_ + 16)) {
    void* start = memory_.limbs().data();
    std::size_t room = memory_.limbs().size_bytes();
    next_ = static_cast<Word*>(std::align(64, 1, start, room));
    Word *modulus = take(1), *folds = take(shape.folds), *inverse = take(1);
    context_ = {shape, modulus, folds, inverse, take(3)};
    result_ = take(1);
    operand_ = take(1);
    table_ = take(entries);
    for (std::size_t stream = 0; stream < jobs.size(); ++stream) {
      put(modulus, stream, jobs[stream].modulus.value());
      inverse[stream] = jobs[stream].modulus.negated_inverse() & mask();
    }
    compute_folds(folds);
    compute_divisor_squared();
  }

  void raise_by_windows(std::size_t window) {
    const std::size_t entries = std::size_t{1} << window;
    begin_table();
    enter(entry(1), base_of);
    for (std::size_t i = 2; i < entries; ++i) multiply(entry(i), entry(i / 2), entry(i - i / 2));
    const std::size_t bits = std::max(jobs_.front().exponent_bits, jobs_.back().exponent_bits);
    walk(entries, (std::max<std::size_t>(bits, 1) - 1) / window, window,
         [&](const Number& exponent, std::size_t step) {
           return bits_at(exponent.limbs(), step * window, window);
         });
  }

  // The streams have combs of one spacing. Entry i is the product of the teeth that i's bits pick.
  void raise_by_comb() {
    const std::size_t entries = std::size_t{1} << Comb::kTeeth;
    begin_table();
    for (std::size_t j = 0; j < Comb::kTeeth; ++j) {
      const std::size_t tooth = std::size_t{1} << j;
      enter(entry(tooth), [&](const Power& job) -> const Number& { return job.comb->teeth[j]; });
      for (std::size_t i = 1; i < tooth; ++i) multiply(entry(tooth + i), entry(tooth), entry(i));
    }
    const std::size_t spacing = jobs_.front().comb->spacing;
    walk(entries, spacing - 1, 1, [&](const Number& exponent, std::size_t step) {
      Word index = 0;
      for (std::size_t j = 0; j < Comb::kTeeth; ++j) index |= exponent.bit(j * spacing + step) << j;
      return index;
    });
  }

  // The streams have the same exponent.
  void raise_to_known() {
    const Power& job = jobs_.front();
    enter(entry(0), base_of);
    std::copy_n(entry(0), words_, result_);
    for (std::size_t bit = job.exponent_bits - 1; bit-- > 0;) {
      multiply(result_, result_, result_);
      if (job.exponent.bit(bit) != 0) multiply(result_, result_, entry(0));
    }
    leave();
  }

 private:
  static constexpr std::size_t kFixedNumbers = 7;

  Word* take(std::size_t numbers) { return std::exchange(next_, next_ + numbers * words_); }
  Word* entry(std::size_t index) const { return table_ + index * words_; }
  std::size_t digit_bits() const { return context_.shape.digit_bits; }
  Word mask() const { return (Word{1} << digit_bits()) - 1; }
  void multiply(Word* out, const Word* a, const Word* b) const {
    kernel_.multiply(context_, out, a, b);
  }

  void put(Word* out, std::size_t stream, const Number& value) const {
    const auto limbs = value.limbs();
    const std::size_t bits = digit_bits(), streams = jobs_.size(), words = words_;
    for (std::size_t i = stream, first = 0; i < words; i += streams, first += bits) {
      out[i] = bits_at(limbs, first, bits);
    }
  }

  Number get(const Word* in, std::size_t stream) const {
    const std::size_t bits = digit_bits(), streams = jobs_.size(), words = words_;
    Number value = Number::zero(limbs_for(words / streams * bits) + 1);
    Limb* limbs = value.limbs().data();
    for (std::size_t i = stream, first = 0; i < words; i += streams, first += bits) {
      const Wide placed = Wide{in[i]} << (first % kLimbBits);
      limbs[first / kLimbBits] |= static_cast<Limb>(placed);
      limbs[first / kLimbBits + 1] |= static_cast<Limb>(placed >> kLimbBits);
    }
    return value;
  }

  const Word* power_of_two(std::size_t exponent) {
    std::fill_n(operand_, words_, 0);
    std::fill_n(operand_ + exponent / digit_bits() * jobs_.size(), jobs_.size(),
                Word{1} << (exponent % digit_bits()));
    return operand_;
  }

  // Each row is the one before, divided by a digit with Montgomery's step.
  void compute_folds(Word* folds) {
    const Shape shape = context_.shape;
    const std::size_t streams = shape.streams, words = words_;
    const Word low = mask();
    const Word* modulus = context_.modulus;
    power_of_two(0);
    Word* row = operand_;
    for (std::size_t j = 0; j < shape.folds; ++j) {
      for (std::size_t stream = 0; stream < streams; ++stream) {
        const Word quotient = row[stream] * context_.negated_inverse[stream] & low;
        Word carry = 0;
        for (std::size_t i = stream; i < words; i += streams) {
          const Wide column = Wide{quotient} * modulus[i] + (row[i] + carry);
          if (i != stream) row[i - streams] = static_cast<Word>(column) & low;
          carry = static_cast<Word>(column >> (shape.digit_bits % 64));
        }
        row[words - streams + stream] = carry;
      }
      for (std::size_t v = 0; v < shape.vectors; ++v) {
        std::copy_n(row + v * shape.lanes, shape.lanes,
                    folds + (v * shape.folds + j) * shape.lanes);
      }
    }
  }

  // Leaves K^2 in result_, for enter(). K is the kernel's divisor. A Modulus has R^2 for its own,
  // smaller R, and K^2 = R^2 R^2 (K / R)^4 / K^2.
  void compute_divisor_squared() {
    for (std::size_t stream = 0; stream < jobs_.size(); ++stream) {
      put(result_, stream, jobs_[stream].modulus.r_squared());
    }
    const std::size_t extra_bits =
        context_.shape.steps * digit_bits() - jobs_.front().modulus.width() * kLimbBits;
    multiply(result_, result_, result_);
    multiply(result_, result_, power_of_two(4 * extra_bits));
  }

  // Gives each stream's number times K.
  void enter(Word* out, const auto& number_of) {
    for (std::size_t stream = 0; stream < jobs_.size(); ++stream) {
      put(out, stream, number_of(jobs_[stream]));
    }
    multiply(out, out, result_);
  }

  void begin_table() { multiply(entry(0), result_, power_of_two(0)); }

  // From `step` down to 0, with every multiplication done and the whole table read each time.
  void walk(std::size_t entries, std::size_t step, std::size_t squarings, const auto& index_at) {
    const auto look_up = [&](Word* out) {
      std::array<Word, 2> indexes{};
      for (std::size_t stream = 0; stream < jobs_.size(); ++stream) {
        indexes[stream] = index_at(jobs_[stream].exponent, step);
      }
      kernel_.select(context_.shape, out, table_, entries, indexes.data());
    };
    if (kernel_.pack != nullptr) kernel_.pack(context_.shape, table_, entries);
    look_up(result_);
    while (step-- != 0) {
      for (std::size_t i = 0; i < squarings; ++i) multiply(result_, result_, result_);
      look_up(operand_);
      multiply(result_, result_, operand_);
    }
    leave();
  }

  void leave() {
    multiply(result_, result_, power_of_two(0));
    for (std::size_t stream = 0; stream < jobs_.size(); ++stream) {
      jobs_[stream].result = jobs_[stream].modulus.reduce_small(get(result_, stream));
    }
  }

  const Kernel& kernel_;
  std::span<const Power> jobs_;
  std::size_t words_;
  Number memory_;
  Word* next_;
  Context context_;
  Word *result_, *operand_, *table_;
};

bool can_share(const Power& a, const Power& b, Exponent exponent) {
  if (a.modulus.width() != b.modulus.width()) return false;
  if (exponent == Exponent::known) return a.exponent == b.exponent;
  if (a.comb != nullptr && b.comb != nullptr) return a.comb->spacing == b.comb->spacing;
  if (a.comb != nullptr || b.comb != nullptr) return false;
  // A pass is as long as its longer exponent.
  const auto [shorter, longer] = std::minmax(a.exponent_bits, b.exponent_bits);
  return longer - shorter <= longer / 8;
}

}  // namespace

void run_on_kernel(const Kernel& kernel, std::span<const Power> powers, Exponent exponent) {
  while (!powers.empty()) {
    const std::size_t width = powers.front().modulus.width();
    Shape shape;
    if (powers.size() >= 2 && can_share(powers[0], powers[1], exponent)) {
      shape = kernel.shape_for(width * kLimbBits, 2);
    }
    if (shape.vectors == 0) shape = kernel.shape_for(width * kLimbBits, 1);
    const auto jobs = powers.first(std::max<std::size_t>(shape.streams, 1));
    powers = powers.subspan(jobs.size());

    if (shape.vectors == 0 || width < kMinWidth) {
      run_on_openssl(jobs, exponent);
    } else if (exponent == Exponent::known) {
      Pass(kernel, shape, jobs, 1).raise_to_known();
    } else if (jobs.front().comb != nullptr) {
      Pass(kernel, shape, jobs, std::size_t{1} << Comb::kTeeth).raise_by_comb();
    } else {
      const std::size_t window = jobs.front().exponent_bits > 500 ? 5 : 4;
      Pass(kernel, shape, jobs, std::size_t{1} << window).raise_by_windows(window);
    }
  }
}

}  // namespace qhsm::modexp
