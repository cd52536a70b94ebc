#include "base/pending_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <system_error>

#include "base/error.hpp"

namespace qhsm {

void fail_on(std::string_view action, const std::filesystem::path& path, CK_RV otherwise) {
  const int cause = errno;
  const CK_RV rv = cause == ENOSPC || cause == EDQUOT ? CKR_DEVICE_MEMORY : otherwise;
  throw Error(rv, fmt::format("cannot {} {}: {}", action, path.native(),
                              std::generic_category().message(cause)));
}

std::filesystem::path in_real_folder(const std::filesystem::path& path) {
  const auto whole = std::filesystem::absolute(path);
  // Opening the file then gives the reason.
  std::error_code unresolved;
  const auto folder = std::filesystem::canonical(whole.parent_path(), unresolved);
  return unresolved ? whole : folder / whole.filename();
}

void sync_folder_of(const std::filesystem::path& path) {
  const auto folder = std::filesystem::absolute(path).parent_path();
  const FileDescriptor fd(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd && errno == EACCES) return ::sync();  // A drop box can be written but not opened.
  if (!fd || ::fsync(fd.get()) != 0) fail_on("sync the folder", folder);
}

PendingFile::PendingFile(const std::filesystem::path& target) : target_(in_real_folder(target)) {
  std::string name = target_.parent_path() / ".qhsm-unfinished-XXXXXX";
  fd_ = FileDescriptor(::mkostemp(name.data(), O_CLOEXEC));
  if (!fd_) fail_on("create", target_);
  path_ = name;
}

PendingFile::~PendingFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

// Closed before anyone can find the file, since closing drops this process's locks on it.
void PendingFile::finish_writing() {
  if (::fsync(fd_.get()) != 0) fail_on("write", target_);
  fd_ = {};
}

void PendingFile::publish() {
  finish_writing();
  if (::renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) != 0) {
    // NFS has no such rename, but its links never replace a file either.
    if (errno != EINVAL || ::link(path_.c_str(), target_.c_str()) != 0) fail_on("create", target_);
    ::unlink(path_.c_str());
  }
  path_.clear();
  sync_folder_of(target_);
}

void PendingFile::replace_target() {
  finish_writing();
  if (::rename(path_.c_str(), target_.c_str()) != 0) fail_on("replace", target_);
  path_.clear();
  sync_folder_of(target_);
}

}  // namespace qhsm
