// One function for each file in this folder.
#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

Commands token_commands();
Commands pin_commands();
Commands safekeeping_commands();
Commands softhsm_commands();
Commands key_commands();
Commands certificate_commands();
Commands audit_commands();
Commands doctor_commands();

// A program of its own, which this one becomes when it is run under that name.
int softhsm2_util(int argc, char** argv);

}  // namespace qhsm::cli
