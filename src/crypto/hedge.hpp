// The one source of random values.
#pragma once

#include "base/bytes.hpp"

namespace qhsm {

// Fills `out` from a PRF, keyed by `secret`, over fresh entropy, `operation`, `inputs` and the size
// of `out`. Pass the secret that the value will be used with and everything that the operation
// depends on: then, even if every source of entropy is stuck, the value is unpredictable and is
// repeated only for the very same operation. Nothing is drawn ahead, so forks and snapshots share
// no state. Throws CKR_FUNCTION_FAILED if the kernel gives no randomness.
void hedge(std::string_view operation, ByteView secret, std::initializer_list<ByteView> inputs,
           MutableBytes out);

// For a value with no secret or input to bind, such as an id or a new key.
inline void random_bytes(std::string_view operation, MutableBytes out) {
  hedge(operation, {}, {}, out);
}

}  // namespace qhsm
