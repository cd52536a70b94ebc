#include "crypto/wipe_scope.hpp"

#include <alloca.h>

#include <cstring>

namespace qhsm {

#ifdef __x86_64__
// The compiler would clear only the halves that the baseline CPU has. Nothing here needs a clobber
// list: a caller in another file expects every vector register to be lost.
[[gnu::noinline, gnu::zero_call_used_regs("all-gpr")]] void wipe_registers() noexcept {
  if (__builtin_cpu_supports("avx512vl")) {
    asm volatile(
        ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "vpxord %xmm\\n, %xmm\\n, %xmm\\n\n"
        ".endr");
  }
  if (__builtin_cpu_supports("avx")) {  // NOLINT(bugprone-branch-clone): it does not read asm.
    asm volatile("vzeroall");
  } else {
    asm volatile(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "pxor %xmm\\n, %xmm\\n\n"
        ".endr");
  }
}
#else
[[gnu::noinline, gnu::zero_call_used_regs("all")]] void wipe_registers() noexcept {
  asm volatile("");
}
#endif

[[gnu::noinline, gnu::no_sanitize_address]] WipeScope::~WipeScope() {
  wipe_registers();  // First, or a signal's frame could carry them back onto the clean stack.
  explicit_bzero(alloca(depth_), depth_);
}

}  // namespace qhsm
