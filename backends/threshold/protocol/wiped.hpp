#pragma once

#include "crypto/wipe_scope.hpp"

namespace qhsm::threshold {

[[gnu::noinline]] decltype(auto) in_own_frame(auto& body) { return body(); }

// Runs `body`, then clears what it left on the stack and in the registers.
decltype(auto) wiped(auto body) {
  const WipeScope wipe;
  return in_own_frame(body);
}

}  // namespace qhsm::threshold
