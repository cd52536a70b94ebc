// Making files appear whole, durably, and with the right permissions.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/owned.hpp"

namespace qhsm::store {

// Throws an Error that says "cannot `action` `path`" and gives errno's reason.
[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path);

// Absolute, with links resolved in all but the last name.
std::filesystem::path in_real_folder(const std::filesystem::path& path);
std::filesystem::path journal_of(const std::filesystem::path& path);
void sync_folder_of(const std::filesystem::path& path);
// Mode 0660 for `group`, or 0600 without one.
void set_access(int fd, const std::filesystem::path& path, std::optional<gid_t> group);

// A hidden 0600 file beside `target`, which is removed unless it is published.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::filesystem::path& path() const { return path_; }
  int fd() const { return fd_.get(); }
  // Throws if the target exists.
  void publish();
  void replace_target();

 private:
  void finish_writing();

  std::filesystem::path target_;
  std::filesystem::path path_;
  FileDescriptor fd_;
};

}  // namespace qhsm::store
