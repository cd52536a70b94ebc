#pragma once

#include "mechanism/table.hpp"

namespace qhsm {

// Finds the mechanism, and checks that it has this use and that `key` suits both.
Request checked_request(CK_FLAGS use, const CK_MECHANISM& mechanism,
                        std::shared_ptr<const Key> key);

}  // namespace qhsm
