#pragma once

#include "crypto/modexp/kernel.hpp"

namespace qhsm::test {

// The IFMA kernel, with plain C++ in place of its instructions.
extern const modexp::Kernel kEmulatedIfma;

}  // namespace qhsm::test
