#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

Commands provision_commands();

}  // namespace qhsm::cli
