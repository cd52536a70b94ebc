// Montgomery multiplication on vector units: the part of an exponentiation that differs by CPU.
//
// A number is an array of digits, one to a 64-bit word, least significant first. A pass carries one
// or two streams, each with its own modulus, and their digits alternate in the same array.
//
// Kernels reduce by folding. A low digit t of the product is dropped, and t * (2^-digit_bits mod m)
// is added one place up. Unlike Montgomery's own step, that need not wait for a quotient digit. One
// such step of his comes last, and brings the result below 16 m, which is all that the next needs.
//
// A kernel's file is compiled for its own CPU. It must call no inline function that other files
// also use, such as the standard library's, or the linker could pick its copy for all of them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace qhsm::modexp {

using Word = std::uint64_t;

struct Shape {
  std::size_t streams = 0;
  std::size_t digit_bits = 0;
  std::size_t lanes = 0;    // Words in a vector.
  std::size_t vectors = 0;  // In a number. Zero if the kernel does not take this size.
  std::size_t steps = 0;    // A multiplication divides by 2^(digit_bits * steps).
  std::size_t folds = 0;    // Rows in Context::folds.
};

// Every array is aligned to a vector.
struct Context {
  Shape shape;
  const Word* modulus;
  // Row j is 2^(-digit_bits * (j + 1)) mod m. The first vector of each row comes first, and so on.
  const Word* folds;
  // For each stream, -1 / m modulo one digit.
  const Word* negated_inverse;
  // Room for three numbers.
  Word* scratch;
};

struct Kernel {
  const char* name;
  Shape (*shape_for)(std::size_t modulus_bits, std::size_t streams);
  // `out` may be an operand. Squaring, with a == b, may be quicker.
  void (*multiply)(const Context& context, Word* out, const Word* a, const Word* b);
  // Copies, for each stream, the entry at its secret index, having read them all.
  void (*select)(const Shape& shape, Word* out, const Word* table, std::size_t entries,
                 const Word* indexes);
  // If not null, rearranges a finished table for `select`. It has a power of two of entries.
  void (*pack)(const Shape& shape, Word* table, std::size_t entries) = nullptr;
};

// Operands below 16 m give a result below 16 m if the divisor is this much longer than m.
inline constexpr std::size_t kSpareBits = 8;

extern const Kernel kIfma;
extern const Kernel kAvx2;

}  // namespace qhsm::modexp
