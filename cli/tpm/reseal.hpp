#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

Command reseal_command();

}  // namespace qhsm::cli
