#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

// A whole key in this process, shielded between operations. `encoded` is a checked KeyPair.
std::unique_ptr<PrivateKey> open_local_key(ByteView encoded);

}  // namespace qhsm
