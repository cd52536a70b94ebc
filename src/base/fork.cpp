#include "base/fork.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

namespace qhsm {
namespace {

// Writers go first, or a busy process could never fork.
constexpr pthread_rwlock_t kOpenLane = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct alignas(64) Lane {
  pthread_rwlock_t lock = kOpenLane;
};

// ThreadSanitizer follows at most 64 locks held by one thread.
constinit std::array<Lane, 32> lanes;
constinit std::atomic<unsigned> threads_seen;
constinit std::atomic<std::uint64_t> generation;

struct ThreadState {
  Lane* lane = nullptr;
  unsigned depth = 0;
};
constinit thread_local ThreadState this_thread;

void close_lanes() {
  for (Lane& lane : lanes) pthread_rwlock_wrlock(&lane.lock);
}

void open_lanes() {
  for (Lane& lane : lanes) pthread_rwlock_unlock(&lane.lock);
}

struct Registered {
  std::mutex mutex;
  std::vector<ForkHooks> hooks;
};

Registered& registered() {
  static auto& list = *new Registered;  // Never destroyed: a host may fork in an exit handler.
  return list;
}

void run_hooks(void (*ForkHooks::*stage)()) {
  for (const ForkHooks& hooks : registered().hooks) {
    if (hooks.*stage != nullptr) (hooks.*stage)();
  }
}

// A fork from inside a call (a library starting a helper program) cannot wait for that call.
bool can_wait() { return this_thread.depth == 0; }

void before_fork() {
  if (can_wait()) close_lanes();
  registered().mutex.lock();
  run_hooks(&ForkHooks::before);
}

void after_fork_in_parent() {
  run_hooks(&ForkHooks::in_parent);
  registered().mutex.unlock();
  if (can_wait()) open_lanes();
}

void after_fork_in_child() {
  ++generation;
  run_hooks(&ForkHooks::in_child);
  registered().mutex.unlock();
  // The locks record a thread id and waiters that the child does not have.
  if (can_wait()) lanes.fill({});
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

CallScope::CallScope() {
  ThreadState& state = this_thread;
  if (state.lane == nullptr) state.lane = &lanes[threads_seen++ % lanes.size()];
  if (state.depth++ == 0) pthread_rwlock_rdlock(&state.lane->lock);
}

CallScope::~CallScope() {
  ThreadState& state = this_thread;
  if (--state.depth == 0) pthread_rwlock_unlock(&state.lane->lock);
}

ExclusiveScope::ExclusiveScope() {
  close_lanes();
  ++this_thread.depth;
}

ExclusiveScope::~ExclusiveScope() {
  --this_thread.depth;
  open_lanes();
}

std::uint64_t fork_generation() { return generation.load(std::memory_order_relaxed); }

void on_fork(ForkHooks hooks) {
  const std::lock_guard lock(registered().mutex);
  registered().hooks.push_back(hooks);
}

}  // namespace qhsm
