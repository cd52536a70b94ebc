// One ceremony that a node has joined, from its dealing to the certificate.
#pragma once

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"
#include "threshold/protocol/round.hpp"

namespace qhsm::threshold {

class Attempt {
 public:
  // `proposal` is what to pass on to peers that may have missed it; empty if a client sends it.
  Attempt(std::unique_ptr<Round> round, Bytes proposal, const MemberSettings& settings,
          Ledger& ledger, Driver& driver, Steady now);

  const Occasion& occasion() const { return round_->occasion(); }
  const std::vector<ItemId>& items() const { return round_->items(); }
  bool changes(const ItemId& id) const;
  // The members and the dealers, without this node.
  const std::vector<IdentityKey>& peers() const { return peers_; }
  bool has_signed() const { return !signed_.empty(); }
  // Whether each item has reached this version or left the node.
  bool is_over() const;
  // The first peer whose message is overdue.
  std::optional<IdentityKey> awaited() const;
  bool has_timed_out(Steady now) const { return now >= deadline_; }

  // These throw Abort if the ceremony cannot go on, and whatever the store throws.
  void deal();
  void take_import(ByteView share);
  void take(const IdentityKey& from, const std::optional<Digest>& epoch, const DealMessage& message,
            Steady now);
  void take(const IdentityKey& from, const VoteMessage& message, Steady now);
  // Stores and signs once all dealings are in. Returns the records once all signatures are.
  std::vector<CertifiedRecord> advance(Steady now);

  void repeat_if_due(Steady now);
  // The item has been purged: it stays in the ceremony, for the others' sake, but is not stored.
  void forget(const ItemId& id) { forgotten_.insert(id); }

 private:
  // The epoch record under which dealers must have proved themselves, if this kind needs it.
  std::optional<Digest> required_epoch() const;
  void send_dealing(const IdentityKey& to);
  void store_and_sign(Steady now);
  void progressed(Steady now);

  std::unique_ptr<Round> round_;
  Bytes proposal_;
  const MemberSettings& settings_;
  Ledger& ledger_;
  Driver& driver_;
  std::vector<IdentityKey> peers_;
  std::map<IdentityKey, Shielded> dealings_;  // Until the receiver has voted.
  std::vector<CertifiedRecord> signed_;
  std::map<IdentityKey, VoteMessage> votes_;
  std::set<IdentityKey> checked_votes_;
  std::set<ItemId> forgotten_;
  Steady deadline_ = 0, repeat_at_ = 0, repeat_interval_ = 0;
};

}  // namespace qhsm::threshold
