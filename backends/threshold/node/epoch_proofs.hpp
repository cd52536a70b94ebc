#pragma once

#include "threshold/node/ceremonies.hpp"

namespace qhsm::node {

// The receiving end of epoch-key proofs, for clients and for other nodes.
class EpochProofs {
 public:
  EpochProofs(Core& core, Router& router, Peers& peers, Ceremonies& ceremonies);

 private:
  void show(const CallPtr& call, wire::GetEpoch& request);
  void exchange(const CallPtr& call, wire::ProveEpoch& request);
  void check_and_answer(const CallPtr& call, const wire::ProveEpoch& request);

  Core& core_;
  Ceremonies& ceremonies_;
};

}  // namespace qhsm::node
