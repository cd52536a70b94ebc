// Kernel::select, for any type of lanes.
#pragma once

#include "crypto/modexp/kernel.hpp"

namespace qhsm::modexp {

template <class Lanes, std::size_t Tile = 8>
void select_from(std::size_t first, const Shape& shape, Word* out, const Word* table,
                 std::size_t entries, const Word* indexes) {
  using Vector = typename Lanes::Vector;
  const Word pair[] = {indexes[0], indexes[shape.streams - 1]};
  const Vector wanted = Lanes::template spread<2>(pair);
  for (; first + Tile <= shape.vectors; first += Tile) {
    Vector found[Tile] = {};
    Vector index = {};
    const Vector* entry = reinterpret_cast<const Vector*>(table) + first;
    for (std::size_t i = 0; i < entries; ++i, index += 1, entry += shape.vectors) {
      const Vector mask = Lanes::ones_where_equal(index, wanted);
#pragma GCC unroll 8
      for (std::size_t v = 0; v < Tile; ++v) found[v] |= entry[v] & mask;
    }
#pragma GCC unroll 8
    for (std::size_t v = 0; v < Tile; ++v) reinterpret_cast<Vector*>(out)[first + v] = found[v];
  }
  if constexpr (Tile > 1) select_from<Lanes, Tile / 2>(first, shape, out, table, entries, indexes);
}

template <class Lanes>
void select(const Shape& shape, Word* out, const Word* table, std::size_t entries,
            const Word* indexes) {
  select_from<Lanes>(0, shape, out, table, entries, indexes);
}

}  // namespace qhsm::modexp
