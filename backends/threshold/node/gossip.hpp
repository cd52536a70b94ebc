#pragma once

#include <set>

#include "threshold/node/group_files.hpp"
#include "threshold/node/key_life.hpp"
#include "threshold/node/peers.hpp"

namespace qhsm::node {

// Each second a node asks the others for the group files and facts about keys that it has missed,
// so a revocation or retirement that reached one honest node reaches all. All of it is signed.
class Gossip {
 public:
  Gossip(Core& core, Router& router, Peers& peers, GroupFiles& files, KeyLife& life);

 private:
  struct Source {
    wire::Cursor cursor;
    std::set<ItemId> unused;  // By its answer to the last question.
  };

  void answer(const CallPtr& call, wire::Gossip& request);
  std::set<IdentityKey> colleagues() const;
  // These run on the keeper thread.
  void ask();
  void hear(const IdentityKey& peer, const wire::News& news);
  void sift_idle_keys();
  bool has_gone_quiet(const IdentityKey& peer);

  Core& core_;
  Peers& peers_;
  GroupFiles& files_;
  KeyLife& life_;
  std::map<IdentityKey, Source> sources_;
  Instant next_rereading_;
  ScanPace pace_{core_.keys};
  std::vector<ItemId> idle_keys_;
  std::mutex mutex_;
  std::map<IdentityKey, unsigned> unanswered_;
};

}  // namespace qhsm::node
