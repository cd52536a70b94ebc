// The instructions behind ifma_kernel.hpp.
#include <immintrin.h>

#include "crypto/modexp/ifma_kernel.hpp"

namespace qhsm::modexp {
namespace {

// The zero-masking forms, with every lane chosen, compile to the plain instructions. The plain
// intrinsics make g++ 12 warn about its own header.
struct Lanes {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = Word;

  static Vector add_low(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52lo_epu64(__m512i(sum), __m512i(b), __m512i(a)));
  }
  static Vector add_high(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52hi_epu64(__m512i(sum), __m512i(b), __m512i(a)));
  }
  template <std::size_t Count>
  static Vector spread(const Word* words) {
    if constexpr (Count == 1) return Vector{} + *words;
    return Vector(_mm512_maskz_broadcast_i32x4(
        0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(words))));
  }
  template <std::size_t Count>
  static Vector spread_first(Vector v) {
    if constexpr (Count == 1) return Vector{} + v[0];
    return Vector(_mm512_maskz_shuffle_i64x2(0xff, __m512i(v), __m512i(v), 0));
  }
  template <std::size_t First>
  static Vector window(Vector low, Vector high) {
    return Vector(_mm512_maskz_alignr_epi64(0xff, __m512i(high), __m512i(low), First));
  }
  static unsigned above(Vector a, Vector b) {
    return _mm512_cmpgt_epu64_mask(__m512i(a), __m512i(b));
  }
  static unsigned equal(Vector a, Vector b) {
    return _mm512_cmpeq_epu64_mask(__m512i(a), __m512i(b));
  }
  static Vector add_one(Vector v, unsigned lanes) {
    return Vector(_mm512_mask_add_epi64(__m512i(v), static_cast<__mmask8>(lanes), __m512i(v),
                                        _mm512_set1_epi64(1)));
  }
  static Vector ones_where_equal(Vector a, Vector b) {
    auto mask = Vector(a == b);
    asm("" : "+v"(mask));  // Else it could become a masked load, which may skip memory.
    return mask;
  }
};

}  // namespace

constinit const Kernel kIfma = IfmaKernel<Lanes>::kernel("ifma");

}  // namespace qhsm::modexp
