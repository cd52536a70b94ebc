#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

// `token reseal` and the `provision` group. None in a build without the TPM backend.
Commands tpm_commands();

Command reseal_command();
Commands provision_commands();

}  // namespace qhsm::cli
