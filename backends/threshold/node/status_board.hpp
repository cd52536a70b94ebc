#pragma once

#include "threshold/node/custody.hpp"
#include "threshold/node/router.hpp"

namespace qhsm::node {

// The node's status, worked out on the keeper thread so that asking for it waits for nothing.
class StatusBoard {
 public:
  StatusBoard(Core& core, Router& router, Custody& custody);

  // On the keeper thread.
  void update();
  // On any thread.
  wire::Status current() const;

 private:
  void give(const CallPtr& call, wire::GetStatus& request);

  Core& core_;
  Custody& custody_;
  const wire::Status fixed_;
  mutable std::mutex mutex_;
  wire::Status status_;
};

}  // namespace qhsm::node
