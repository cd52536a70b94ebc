#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "threshold/node/task.hpp"

namespace qhsm::node {

// A thread for work that waits on a disk, a name server or long arithmetic. It runs one task at a
// time, and wipes its stack after each.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // Only before start().
  void every(std::chrono::milliseconds period, Task task);
  void start();
  // Lanes take turns, so that a long queue in one does not hold up the others.
  void post(Task task, unsigned lane = 0);
  // Finishes the running task and drops the rest.
  void stop();

 private:
  struct Chore {
    std::chrono::milliseconds period;
    Task task;
    Instant due;
  };

  void work();
  Instant do_chores();

  std::vector<Chore> chores_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<unsigned, std::deque<Task>> lanes_;  // None is empty.
  unsigned last_lane_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace qhsm::node
