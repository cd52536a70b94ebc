#include "threshold/node/worker.hpp"

#include <algorithm>
#include <utility>

#include "crypto/wipe_scope.hpp"

namespace qhsm::node {
namespace {

void run_and_wipe(const Task& task) {
  const WipeScope wipe;
  run_logged(task);
}

}  // namespace

void Worker::every(std::chrono::milliseconds period, Task task) {
  chores_.push_back({period, std::move(task), Clock::now()});
}

void Worker::start() {
  thread_ = std::thread([this] { work(); });
}

void Worker::post(Task task, unsigned lane) {
  {
    const std::scoped_lock lock(mutex_);
    if (stopping_) return;
    lanes_[lane].push_back(std::move(task));
  }
  wake_.notify_one();
}

void Worker::stop() {
  decltype(lanes_) dropped;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    dropped.swap(lanes_);
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

Instant Worker::do_chores() {
  Instant next = Clock::now() + 1h;
  for (Chore& chore : chores_) {
    if (chore.due <= Clock::now()) {
      run_and_wipe(chore.task);
      chore.due = Clock::now() + chore.period;
    }
    next = std::min(next, chore.due);
  }
  return next;
}

void Worker::work() {
  for (;;) {
    const Instant next_chore = do_chores();
    std::unique_lock lock(mutex_);
    wake_.wait_until(lock, next_chore, [this] { return stopping_ || !lanes_.empty(); });
    if (stopping_) return;
    if (lanes_.empty()) continue;
    auto lane = lanes_.upper_bound(last_lane_);
    if (lane == lanes_.end()) lane = lanes_.begin();
    last_lane_ = lane->first;
    const Task task = std::move(lane->second.front());
    lane->second.pop_front();
    if (lane->second.empty()) lanes_.erase(lane);
    lock.unlock();
    run_and_wipe(task);
  }
}

}  // namespace qhsm::node
