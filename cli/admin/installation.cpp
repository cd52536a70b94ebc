#include "admin/installation.hpp"

#include "cli_paths.hpp"

namespace qhsm::cli {

std::filesystem::path module_path() {
  namespace fs = std::filesystem;
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path built = folder / "libqhsm.so";
  const fs::path installed =
      (folder / QHSM_MODULE_DIR_FROM_BINDIR / "libqhsm.so").lexically_normal();
  for (const fs::path& path : {built, installed}) {
    if (fs::exists(path)) return path;
  }
  throw std::runtime_error(installed.string() + " is missing; install QuorumHSM again");
}

}  // namespace qhsm::cli
