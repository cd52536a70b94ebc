// The node's use of Asio, behind an interface that spares every other file its headers.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "threshold/node/task.hpp"

namespace qhsm::node {

// Tasks run on any of the loop's threads, several at once.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  void post(Task task);
  // From a running task: queues `task` behind what is ready now, without waking another thread.
  void defer(Task task);
  // A run never overlaps the one before.
  void every(std::chrono::milliseconds period, Task task);

  // Uses the calling thread as one of `threads`. Returns after stop(), SIGTERM or SIGINT, which it
  // catches from the loop's construction on.
  void run(unsigned threads);
  void stop();

 private:
  friend class Watch;
  struct State;
  std::unique_ptr<State> state_;
};

// Waits on a descriptor that outlives it. For one thread at a time. Destroying it drops the tasks
// that still wait, but not one that is already queued.
class Watch {
 public:
  Watch(EventLoop& loop, int descriptor);
  ~Watch();

  void when_readable(Task task);
  void when_writable(Task task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace qhsm::node
