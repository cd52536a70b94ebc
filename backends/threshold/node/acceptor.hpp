#pragma once

#include <atomic>

#include "base/owned.hpp"
#include "threshold/node/event_loop.hpp"

namespace qhsm::node {

// A listening socket on the event loop. `take` is never called on two threads at once.
class Acceptor {
 public:
  using Take = std::function<void(FileDescriptor)>;
  // `make_room` closes some connection, if it can, when the process is out of descriptors.
  Acceptor(EventLoop& loop, std::string_view address, Take take, std::function<bool()> make_room);

 private:
  void accept_waiting();
  void wait();

  Take take_;
  std::function<bool()> make_room_;
  FileDescriptor socket_;
  Watch watch_;
  std::atomic<bool> resting_ = false;
};

}  // namespace qhsm::node
