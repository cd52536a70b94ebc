#include "store/files.hpp"

#include <sys/stat.h>

namespace qhsm::store {

std::filesystem::path journal_of(const std::filesystem::path& path) {
  return path.native() + "-journal";
}

void set_access(int fd, const std::filesystem::path& path, std::optional<gid_t> group) {
  if (group && ::fchown(fd, static_cast<uid_t>(-1), *group) != 0) {
    fail_on("change the group of", path);
  }
  if (::fchmod(fd, group ? 0660 : 0600) != 0) fail_on("change the permissions of", path);
}

}  // namespace qhsm::store
