#include "crypto/hidden_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <new>

#include "base/owned.hpp"
#include "base/secret.hpp"

namespace qhsm {
namespace {

void* map_secret([[maybe_unused]] std::size_t size) {
#ifdef SYS_memfd_secret
  // A system call filter, such as systemd's, may kill the host for a call that it does not list.
  if (prctl(PR_GET_SECCOMP) != 0) return MAP_FAILED;
  const FileDescriptor file(static_cast<int>(syscall(SYS_memfd_secret, O_CLOEXEC)));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) return MAP_FAILED;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  // Some kernels apply the limit on locked memory only at a page's first use, with SIGBUS. If the
  // kernel is the first to write there, it returns an error instead.
  if (memory == MAP_FAILED || syscall(SYS_getrandom, memory, size, 0) == static_cast<long>(size)) {
    return memory;
  }
  munmap(memory, size);
#endif
  return MAP_FAILED;
}

}  // namespace

HiddenPages::HiddenPages(std::size_t size) : size_(size), memory_(map_secret(size)) {
  if (memory_ != MAP_FAILED) return;
  memory_ = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory_ == MAP_FAILED) throw std::bad_alloc();
  madvise(memory_, size, MADV_DONTDUMP);
  kind_ = mlock(memory_, size) == 0 ? Kind::locked : Kind::undumped;
}

HiddenPages::~HiddenPages() {
  // The kernel clears secret pages once no process maps them; until then a relative may need them.
  if (kind_ != Kind::secret) wipe(memory_, size_);
  munmap(memory_, size_);
}

}  // namespace qhsm
