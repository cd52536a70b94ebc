#include "crypto/entropy.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/fork.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace qhsm {
namespace {

#ifdef __x86_64__
[[gnu::target("rdrnd")]] std::uint64_t cpu_random() {
  static const bool present = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_RDRND) != 0;
  }();
  unsigned long long value = 0;
  if (present) _rdrand64_step(&value);
  return value;
}
#else
std::uint64_t cpu_random() { return 0; }
#endif

std::uint64_t nanoseconds(clockid_t clock) {
  return static_cast<std::uint64_t>(read_clock(clock).count());
}

// Per thread, so that threads share no cache line. The ids cost two system calls, so they are kept.
struct ThreadState {
  std::uint64_t draws = 0;
  std::uint64_t ids = 0;
  std::uint64_t forks = 0;
};
constinit thread_local ThreadState this_thread;

}  // namespace

void gather_entropy(Entropy& entropy) {
  // A request this small is never cut short; only the wait at early boot can be interrupted.
  while (getrandom(entropy.kernel.data(), entropy.kernel.size(), 0) < 0) {
    require(errno == EINTR, CKR_FUNCTION_FAILED, "the kernel gives no randomness (getrandom)");
  }
  ThreadState& state = this_thread;
  if (state.ids == 0 || state.forks != fork_generation()) {
    state.ids = static_cast<std::uint64_t>(getpid()) << 32 | static_cast<std::uint32_t>(gettid());
    state.forks = fork_generation();
  }
  entropy.cpu = {cpu_random(), cpu_random()};
  entropy.counter = ++state.draws;
  entropy.process_and_thread = state.ids;
  entropy.wall_clock = nanoseconds(CLOCK_REALTIME);
  entropy.boot_clock = nanoseconds(CLOCK_BOOTTIME);
}

}  // namespace qhsm
