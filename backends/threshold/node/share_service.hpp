#pragma once

#include "threshold/node/router.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::node {

// The operations on split keys in which nodes do not talk to each other: RSA, FROST and ECDH.
class ShareService {
 public:
  ShareService(Core& core, Router& router);

 private:
  struct WaitingRsa {
    CallPtr call;
    threshold::HoldingPtr share;
    wire::RsaShare request;
  };

  void rsa(const CallPtr& call, wire::RsaShare& request);
  std::vector<WaitingRsa> take_rsa_batch();
  void run_rsa_batch();
  void frost_commit(const CallPtr& call, wire::FrostCommit& request);
  void frost_sign(const CallPtr& call, wire::FrostSign& request);
  void ecdh(const CallPtr& call, wire::EcdhShare& request);

  Core& core_;
  std::mutex mutex_;
  std::deque<WaitingRsa> waiting_;
  std::atomic<unsigned> busy_threads_ = 0;
};

}  // namespace qhsm::node
