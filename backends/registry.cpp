#include "registry.hpp"

namespace qhsm {

BackendList registered_backends() { return {}; }

}  // namespace qhsm
