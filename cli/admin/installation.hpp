#pragma once

#include <filesystem>

namespace qhsm::cli {

// The module that was built or installed with this program. Throws if it is missing.
std::filesystem::path module_path();

}  // namespace qhsm::cli
