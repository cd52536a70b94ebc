#include "base/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "base/occupancy.hpp"

namespace qhsm {
namespace {

// Whoever needs the module alone holds the gate, which turns new calls away, and waits for those in
// progress to end.
constinit Occupancy calls;
constinit std::mutex gate;
constinit std::atomic<bool> gate_is_closed;
constinit std::atomic<std::uint64_t> generation;
constinit thread_local unsigned depth = 0;  // Of this thread's scopes.

void pass_gate() {
  calls.enter();
  if (!gate_is_closed) return;
  calls.leave();
  const std::lock_guard when_open(gate);
  calls.enter();
}

void close_gate() {
  gate.lock();
  gate_is_closed = true;
  calls.wait();
}

void open_gate() {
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
bool can_wait() { return depth == 0; }

void before_fork() {
  if (can_wait()) close_gate();
  registered().mutex.lock();
  run_hooks(&ForkHooks::before);
}

void after_fork_in_parent() {
  run_hooks(&ForkHooks::in_parent);
  registered().mutex.unlock();
  if (can_wait()) open_gate();
}

void after_fork_in_child() {
  ++generation;
  run_hooks(&ForkHooks::in_child);
  registered().mutex.unlock();
  if (!can_wait()) return;
  calls.reset();  // Threads that were being turned away are gone.
  open_gate();
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

CallScope::CallScope() {
  if (depth++ == 0) pass_gate();
}

CallScope::~CallScope() {
  if (--depth == 0) calls.leave();
}

ExclusiveScope::ExclusiveScope() {
  close_gate();
  ++depth;
}

ExclusiveScope::~ExclusiveScope() {
  --depth;
  open_gate();
}

std::uint64_t fork_generation() { return generation.load(std::memory_order_relaxed); }

void on_fork(ForkHooks hooks) {
  const std::lock_guard lock(registered().mutex);
  registered().hooks.push_back(hooks);
}

}  // namespace qhsm
