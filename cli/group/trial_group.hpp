// A whole group in one folder of this machine: group.toml, admin.key, custodianN.key and nodeN/.
#pragma once

#include <filesystem>

namespace qhsm::cli {

struct TrialShape {
  unsigned nodes = 0;
  unsigned threshold = 0;
  std::uint32_t epoch_seconds = 0;
  bool unix_sockets = false;
};

// The folder must be new or empty.
void make_trial_group(const std::filesystem::path& folder, const TrialShape& shape);
// Starts the nodes that are not running, and returns once all serve.
void start_trial_group(const std::filesystem::path& folder);
// Returns how many nodes were running.
unsigned stop_trial_group(const std::filesystem::path& folder);

}  // namespace qhsm::cli
