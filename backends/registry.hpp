#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

// Every backend of this build. The first is the default.
BackendList registered_backends();

}  // namespace qhsm
