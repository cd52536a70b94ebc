#include "base/fork.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace qhsm {
namespace {

// A call counts itself in its thread's lane. Whoever needs the module alone holds the gate, which
// turns new calls away, and waits for the lanes to empty.
struct alignas(64) Lane {
  std::atomic<unsigned> calls = 0;
};

constinit std::array<Lane, 64> lanes;
constinit std::mutex gate;
constinit std::atomic<bool> gate_is_closed;
constinit std::atomic<unsigned> threads_seen;
constinit std::atomic<std::uint64_t> generation;

struct ThreadState {
  Lane* lane = nullptr;
  unsigned depth = 0;
};
constinit thread_local ThreadState this_thread;

void enter(Lane& lane) {
  ++lane.calls;
  if (!gate_is_closed) return;
  --lane.calls;
  const std::lock_guard when_open(gate);
  ++lane.calls;
}

void close_lanes() {
  gate.lock();
  gate_is_closed = true;
  for (const Lane& lane : lanes) {
    while (lane.calls != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void open_lanes() {
  gate_is_closed = false;
  gate.unlock();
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
  if (!can_wait()) return;
  for (Lane& lane : lanes) lane.calls = 0;  // Threads that were being turned away are gone.
  open_lanes();
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

CallScope::CallScope() {
  ThreadState& state = this_thread;
  if (state.lane == nullptr) state.lane = &lanes[threads_seen++ % lanes.size()];
  if (state.depth++ == 0) enter(*state.lane);
}

CallScope::~CallScope() {
  ThreadState& state = this_thread;
  if (--state.depth == 0) --state.lane->calls;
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
