#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

// `qhsm group plan`
Command plan_command();

}  // namespace qhsm::cli
