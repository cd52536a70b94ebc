// The dealing step of one ceremony, for all its items, at one node.
#pragma once

#include <algorithm>
#include <set>

#include "threshold/protocol/change.hpp"

namespace qhsm::threshold {

// The items that a proposal changes, in order.
std::vector<ItemId> items_of(const Occasion& occasion);

class Round {
 public:
  // `held` has this node's share of each parent if it deals from them, and is empty otherwise.
  Round(Occasion occasion, std::vector<HoldingPtr> held);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;

  const Occasion& occasion() const { return occasion_; }
  const std::vector<ItemId>& items() const { return items_; }
  // None in an import, where the client deals.
  const std::vector<Dealer>& dealers() const { return dealers_; }
  std::optional<NodeId> dealer_number(const IdentityKey& holder) const;

  // For each member, a dealing for each item. `notes` has one for each item in a reshare or
  // restore. `node_secret` keys the hedge, together with each item's old share.
  std::vector<std::vector<Dealing>> deal(NodeId dealer, const std::vector<Bytes>& notes,
                                         ByteView node_secret, Random random);
  // Once for each dealer. After it throws Abort the round is of no more use.
  void take(NodeId dealer, std::span<const Dealing> dealings);
  bool has_heard(NodeId dealer) const { return heard_.contains(dealer); }
  bool complete() const { return heard_.size() == std::max<std::size_t>(dealers_.size(), 1); }

  // The new versions, as yet with no certificates. The round is then spent.
  std::vector<HoldingPtr> finish();
  const std::vector<Bytes>& notes_on(std::size_t item) const { return notes_.at(item); }

 private:
  Occasion occasion_;
  std::vector<HoldingPtr> held_;
  std::vector<ItemId> items_;
  std::vector<Dealer> dealers_;
  std::vector<std::unique_ptr<Change>> changes_;
  std::vector<std::vector<Bytes>> notes_;
  std::set<NodeId> heard_;
};

}  // namespace qhsm::threshold
