#pragma once

#include <sodium/core.h>

#include "base/error.hpp"

namespace qhsm {

// Until this has run, libsodium uses its slowest code. After the first call it takes no lock.
inline void start_sodium() {
  static const bool started = sodium_init() >= 0;
  require(started, CKR_FUNCTION_FAILED, "libsodium did not start");
}

}  // namespace qhsm
