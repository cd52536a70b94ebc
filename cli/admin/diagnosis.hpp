// What `qhsm doctor` looks at. It needs no PIN and changes nothing.
#pragma once

#include <filesystem>

#include "token/directory.hpp"

namespace qhsm::cli {

enum class Health { ok, warning, error };

struct Finding {
  Health health;
  std::string check;
  std::string detail;  // If something is wrong, with how to mend it.
};
using Findings = std::vector<Finding>;

// The module, its registration with p11-kit, the clock and locked memory.
Findings diagnose_machine();

// The folder, and each token's permissions, PIN state and backend, which may ask a TPM or nodes.
Findings diagnose_tokens(TokenDirectory& directory);

}  // namespace qhsm::cli
