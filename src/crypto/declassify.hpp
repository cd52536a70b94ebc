#pragma once

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

namespace qhsm {

// Marks where a value computed from secrets becomes public. The constant-time tests run under
// Valgrind, which reports any branch or address that depends on a secret and has not come through
// here. Elsewhere it costs a few instructions.
template <class Plain>
Plain declassify(Plain value) {
#ifdef VALGRIND_MAKE_MEM_DEFINED
  VALGRIND_MAKE_MEM_DEFINED(&value, sizeof(value));
#endif
  return value;
}

}  // namespace qhsm
