#pragma once

#include <cstddef>

namespace qhsm {

// Does nothing. The constant-time test links its own, which tells Valgrind.
void mark_public(void* memory, std::size_t size);

// Marks where a value computed from secrets becomes public. Under that test, Valgrind reports any
// branch or address that depends on a secret and has not come through here.
template <class Plain>
Plain declassify(Plain value) {
  mark_public(&value, sizeof(value));
  return value;
}

}  // namespace qhsm
