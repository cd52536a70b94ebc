// The kernel for AVX2, whose multiplier takes 32 bits. Digits are a little shorter, so that all the
// products of a column add up in one word and no carry moves until the end.
#include <immintrin.h>

#include "crypto/modexp/kernel.hpp"
#include "crypto/modexp/select.hpp"

namespace qhsm::modexp {
namespace {

using Vector [[gnu::vector_size(32), gnu::may_alias]] = Word;

constexpr std::size_t kLanes = 4;
// As many as fit in the sixteen registers.
constexpr std::size_t kMaxRows = 7;
constexpr std::size_t kFolds = 12;

Vector load(const Word* from) {
  return Vector(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
void store(Word* to, Vector value) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), __m256i(value));
}
Vector times(Vector a, Vector b) { return Vector(_mm256_mul_epu32(__m256i(a), __m256i(b))); }

// Takes from `b` the half-words whose bit is set.
template <int Chosen>
Vector blend(Vector a, Vector b) {
  return Vector(_mm256_blend_epi32(__m256i(a), __m256i(b), Chosen));
}

// Stops the compiler from regrouping a sum, which would make it run out of registers.
Vector settled(Vector value) {
  asm("" : "+x"(value));
  return value;
}

struct Lanes {
  using Vector = modexp::Vector;

  // One digit of each stream, in all of that stream's lanes.
  template <std::size_t Streams>
  static Vector spread(const Word* digit) {
    if constexpr (Streams == 1) return Vector{} + *digit;
    return Vector(
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(digit))));
  }
  static Vector ones_where_equal(Vector a, Vector b) { return settled(Vector(a == b)); }
};

template <std::size_t Streams>
class Multiplier {
 public:
  explicit Multiplier(const Context& context)
      : context_(context),
        vectors_(context.shape.vectors),
        bits_(Vector{} + context.shape.digit_bits),
        mask_(((Vector{} + 1) << bits_) - 1) {}

  template <bool Square>
  void run(Word* out, const Word* a, const Word* b) const {
    Word* sum = context_.scratch;
    const Vector zero = settled(Vector{});
#pragma GCC unroll 8
    for (std::size_t v = 0, end = 2 * vectors_ + 2; v < end; ++v) store(sum + v * kLanes, zero);
    add_product<Square>(sum, a, b);

    Vector carry = {};
    std::size_t left = context_.shape.steps - 1;
    for (; left % 4 != 0; left -= 2) fold<2>(sum, carry);
    for (; left % kFolds != 0; left -= 4) fold<4>(sum, carry);
    for (; left != 0; left -= kFolds) fold<kFolds>(sum, carry);
    finish(out, sum, carry);
  }

 private:
  static Vector spread(const Word* digit) { return Lanes::spread<Streams>(digit); }

  // Digits of b that lie in the same lanes are taken together, so that all their rows line up.
  template <bool Square>
  void add_product(Word* sum, const Word* a, const Word* b) const {
    for (std::size_t lane = 0; lane < kLanes; lane += Streams) {
      for (std::size_t first = 0, rows = 0; first < vectors_; first += rows) {
        const std::size_t left = vectors_ - first;
        rows = left <= kMaxRows ? left : left < kMaxRows + 4 ? left - 4 : kMaxRows;
        const std::size_t start = Square ? first : 0;
        add_rows<Square, kMaxRows>(rows, sum + (first + start) * kLanes + lane, a + start * kLanes,
                                   vectors_ - start, b + first * kLanes + lane);
      }
    }
  }

  // Adds `a` times each of `rows` digits, 4 to 7, in one sweep. The unfinished columns move down
  // one register at each step. A square starts at the diagonal and counts what lies above it twice.
  template <bool Square, std::size_t Rows>
  static void add_rows(std::size_t rows, Word* sum, const Word* a, std::size_t length,
                       const Word* digits) {
    if constexpr (Rows > 4) {
      if (rows < Rows) return add_rows<Square, Rows - 1>(rows, sum, a, length, digits);
    }
    Vector factor[Rows], column[Rows];
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Rows; ++k) {
      if (!Square) factor[k] = spread(digits + k * kLanes);
      if (k > 0) column[k] = load(sum + (k - 1) * kLanes);
    }
    const Word* const end = a + length * kLanes;
    const auto step = [&](std::size_t active) __attribute__((always_inline)) {
      const Vector part = load(a);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < Rows; ++k) {
        column[k] = k + 1 < Rows ? column[k + 1] : load(sum + k * kLanes);
        if (k < active) column[k] = settled(column[k] + times(part, factor[k]));
        if (k == 0) store(sum, column[0]);
      }
      a += kLanes;
      sum += kLanes;
    };
    if constexpr (Square) {
#pragma GCC unroll 8
      for (std::size_t k = 0; k < Rows; ++k) {
        factor[k] = spread(digits + k * kLanes);
        step(k + 1);
        factor[k] += factor[k];
      }
    }
    while (a != end) step(Rows);
#pragma GCC unroll 8
    for (std::size_t k = 1; k < Rows; ++k) store(sum + (k - 1) * kLanes, column[k]);
  }

  // The next digit of `sum`, with the carry moved on.
  Vector take_digit(Word*& sum, Vector& carry) const {
    const Vector column = spread(sum) + carry;
    sum += Streams;
    carry = column >> bits_;
    return column & mask_;
  }

  template <std::size_t Count>
  void fold(Word*& sum, Vector& carry) const {
    Vector digit[Count];
#pragma GCC unroll 12
    for (std::size_t k = 0; k < Count; ++k) digit[k] = take_digit(sum, carry);
    const Word* rows = context_.folds;
    for (Word *to = sum, *end = sum + vectors_ * kLanes; to != end; to += kLanes) {
      Vector column = load(to);
#pragma GCC unroll 12
      for (std::size_t k = 0; k < Count; ++k) {
        column = settled(column + times(digit[k], load(rows + (Count - 1 - k) * kLanes)));
      }
      store(to, column);
      rows += kFolds * kLanes;
    }
  }

  // Montgomery's step, and then the carries.
  void finish(Word* out, Word* sum, Vector carry) const {
    const Vector quotient = times(spread(sum) + carry, spread(context_.negated_inverse)) & mask_;
    const std::size_t words = vectors_ * kLanes;
    const Word* modulus = context_.modulus;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < words; i += kLanes) {
      store(sum + i, load(sum + i) + times(quotient, load(modulus + i)));
    }
    take_digit(sum, carry);
    for (const Word* end = out + words; out != end; out += kLanes) {
      Vector digits = take_digit(sum, carry);
      if constexpr (Streams == 1) {
        digits = blend<0x0c>(digits, take_digit(sum, carry));
        digits = blend<0x30>(digits, take_digit(sum, carry));
      }
      store(out, blend<Streams == 1 ? 0xc0 : 0xf0>(digits, take_digit(sum, carry)));
    }
  }

  const Context& context_;
  std::size_t vectors_;
  Vector bits_;
  Vector mask_;
};

template <std::size_t Streams>
void multiply_streams(const Context& context, Word* out, const Word* a, const Word* b) {
  const Multiplier<Streams> multiplier(context);
  if (a == b) return multiplier.template run<true>(out, a, b);
  multiplier.template run<false>(out, a, b);
}

void multiply(const Context& context, Word* out, const Word* a, const Word* b) {
  (context.shape.streams == 1 ? multiply_streams<1> : multiply_streams<2>)(context, out, a, b);
}

// A digit fills under half of its word, so the table's second half moves into the tops of its
// first. That halves what each step reads, and leaves the first-level cache room for the folds.
void pack(const Shape& shape, Word* table, std::size_t entries) {
  const std::size_t half = entries / 2 * shape.vectors * kLanes;
  for (std::size_t i = 0; i < half; i += kLanes) {
    store(table + i, load(table + i) | load(table + half + i) << 32);
  }
}

void select_packed(const Shape& shape, Word* out, const Word* table, std::size_t entries,
                   const Word* indexes) {
  const std::size_t half = entries / 2;
  const Word whole[] = {indexes[0], indexes[shape.streams - 1]};
  const Word in_half[] = {whole[0] & (half - 1), whole[1] & (half - 1)};
  select<Lanes>(shape, out, table, half, in_half);
  const Vector is_low = Lanes::ones_where_equal(Lanes::spread<2>(whole), Lanes::spread<2>(in_half));
  for (const Word* end = out + shape.vectors * kLanes; out != end; out += kLanes) {
    const Vector both = load(out);
    store(out, (both & is_low >> 32) | (both >> 32 & ~is_low));
  }
}

Shape shape_for(std::size_t modulus_bits, std::size_t streams) {
  const std::size_t per_vector = kLanes / streams;
  for (std::size_t bits = 28;; --bits) {
    const std::size_t digits = (modulus_bits + kSpareBits + bits - 1) / bits;
    const std::size_t folded = (digits - 1 + per_vector - 1) / per_vector * per_vector;
    // A column holds a product for each digit and each step, and a carry.
    if (digits + folded + 2 > Word{1} << (64 - 2 * bits)) continue;
    return {streams, bits, kLanes, (digits + per_vector - 1) / per_vector, folded + 1, kFolds};
  }
}

}  // namespace

constinit const Kernel kAvx2{"avx2", shape_for, multiply, select_packed, pack};

}  // namespace qhsm::modexp
