#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace qhsm {

// Counts the threads that are inside some code, so that a rare writer can wait for them to leave.
// Each thread counts in a cache line of its own, and never waits.
class Occupancy {
 public:
  void enter() { ++own_count(); }
  void leave() { --own_count(); }

  // Returns once every thread that was inside has left.
  void wait() const {
    for (const Lane& lane : lanes_) {
      while (lane.inside != 0) std::this_thread::sleep_for(std::chrono::microseconds(1));
    }
  }

  // For a forked child, whose other threads are gone.
  void reset() {
    for (Lane& lane : lanes_) lane.inside = 0;
  }

 private:
  struct alignas(64) Lane {
    std::atomic<unsigned> inside = 0;
  };

  std::atomic<unsigned>& own_count() {
    static constinit std::atomic<std::size_t> threads_seen;
    static constinit thread_local std::size_t thread_number = 0;
    if (thread_number == 0) thread_number = ++threads_seen;
    return lanes_[thread_number % lanes_.size()].inside;
  }

  std::array<Lane, 256> lanes_;
};

}  // namespace qhsm
