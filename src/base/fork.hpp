// Fork safety. Every call into the module runs inside a CallScope, and fork() waits until no other
// thread is in one. So a child inherits no held lock, open transaction or half-sent message, and
// code below the entry points only has to drop what it would share with its parent.
#pragma once

#include <cstdint>

namespace qhsm {

// Scopes on different threads share no cache line. They may nest.
class CallScope {
 public:
  CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();
};

// Waits until no other thread is in a CallScope, and keeps them out. Not for use inside one.
class ExclusiveScope {
 public:
  ExclusiveScope();
  ExclusiveScope(const ExclusiveScope&) = delete;
  ExclusiveScope& operator=(const ExclusiveScope&) = delete;
  ~ExclusiveScope();
};

// Differs between a process and its child. The owner of a socket, database or TPM connection notes
// it, and reopens when it has changed. One atomic load.
std::uint64_t fork_generation();

// For state that must be handled at the fork itself. The hooks run while no call is in progress,
// stay registered for the life of the process and must not throw. Any may be null.
struct ForkHooks {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
};
void on_fork(ForkHooks hooks);

}  // namespace qhsm
