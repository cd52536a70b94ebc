#pragma once

#include "base/bytes.hpp"

namespace qhsm::threshold {

// Where a protocol gets its random values, with the arguments of hedge(). The product passes
// qhsm::hedge; tests pass a seeded function.
using Random = void (*)(std::string_view operation, ByteView secret,
                        std::initializer_list<ByteView> inputs, MutableBytes out);

}  // namespace qhsm::threshold
