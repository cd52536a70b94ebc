// Keys split k-of-n over the nodes of a group.
#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

extern const BackendKind kThresholdBackend;

}  // namespace qhsm
