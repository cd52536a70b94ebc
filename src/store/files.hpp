// A store's files on disk.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/pending_file.hpp"

namespace qhsm::store {

std::filesystem::path journal_of(const std::filesystem::path& path);

// Mode 0660 for `group`, or 0600 without one.
void set_access(int fd, const std::filesystem::path& path, std::optional<gid_t> group);

}  // namespace qhsm::store
