#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

Commands bench_commands();

}  // namespace qhsm::cli
