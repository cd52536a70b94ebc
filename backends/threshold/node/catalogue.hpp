#pragma once

#include "threshold/node/router.hpp"

namespace qhsm::node {

// Says which keys a node has.
class Catalogue {
 public:
  Catalogue(Core& core, Router& router);

 private:
  void list(const CallPtr& call, wire::ListKeys& request);
  void record(const CallPtr& call, wire::GetRecord& request);

  Core& core_;
};

// `key` is held. Only a client that may use it is told all.
wire::KeyInfo info_of(const Key& key, bool for_client);

}  // namespace qhsm::node
