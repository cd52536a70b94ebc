#include "threshold/node/pid_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <system_error>

#include "base/error.hpp"
#include "threshold/node/directory.hpp"

namespace qhsm::node {
namespace {

constexpr const char* kName = "pid";

struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

}  // namespace

PidFile::PidFile(const std::filesystem::path& folder) : path_(folder / kName) {
  const auto check = [this](bool succeeded) {
    if (succeeded) return;
    throw Error(CKR_FUNCTION_FAILED, fmt::format("cannot write {}: {}", path_.string(),
                                                 std::generic_category().message(errno)));
  };
  // The last holder may remove the file between our opening it and locking it.
  for (struct stat status{}; status.st_nlink == 0;) {
    file_ = FileDescriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644));
    check(static_cast<bool>(file_));
    if (struct flock lock = whole_file(); fcntl(file_.get(), F_SETLK, &lock) != 0) {
      throw Error(CKR_FUNCTION_FAILED,
                  fmt::format("the node in {} is running: stop it first", folder.string()));
    }
    check(fstat(file_.get(), &status) == 0);
  }
  const std::string text = fmt::format("{}\n", getpid());
  check(ftruncate(file_.get(), 0) == 0 && ::write(file_.get(), text.data(), text.size()) > 0);
}

PidFile::~PidFile() { unlink(path_.c_str()); }

int running_daemon(const std::filesystem::path& folder) {
  const FileDescriptor file(open((folder / kName).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = whole_file();
  if (!file || fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return 0;
  return lock.l_pid;
}

}  // namespace qhsm::node
