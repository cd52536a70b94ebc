// Whole keys, held by the one node of a 1-of-1 group: as another user, in a VM or on another host.
#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

extern const BackendKind kRemoteBackend;

}  // namespace qhsm
