#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

// `qhsm group` and all its members, which are the ones below.
Commands group_commands();

Commands trial_commands();
Commands founding_commands();
Commands inspection_commands();
Commands access_commands();
Commands order_commands();
Commands signing_commands();
Command plan_command();

}  // namespace qhsm::cli
