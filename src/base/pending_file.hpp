// Making a file appear whole and durably.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/error.hpp"
#include "base/owned.hpp"

namespace qhsm {

// Throws an Error that says "cannot `action` `path`" and gives errno's reason. Its code is
// CKR_DEVICE_MEMORY if the disk is full.
[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path,
                          CK_RV otherwise = CKR_DEVICE_ERROR);

// Absolute, with links resolved in all but the last name.
std::filesystem::path in_real_folder(const std::filesystem::path& path);

// Makes it durable that `path` exists, or does not.
void sync_folder_of(const std::filesystem::path& path);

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

}  // namespace qhsm
