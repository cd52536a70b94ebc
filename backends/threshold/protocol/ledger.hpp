// All that a node holds: the memberships, and each item's current and uncertified versions. Every
// change reaches the driver's store before it takes effect here, so a failed write changes nothing.
#pragma once

#include <map>

#include "threshold/protocol/driver.hpp"

namespace qhsm::threshold {

inline constexpr std::size_t kMaxUncertified = 8;

// Milliseconds on a clock that follows the wall clock but never goes back. Timers use it.
using Steady = std::int64_t;
struct Moment {
  Millis wall = 0;
  Steady steady = 0;
};

struct LedgerItem {
  HoldingPtr current;
  std::vector<HoldingPtr> uncertified;  // Signed; ascending, and above the current one.
  Version joined;                       // The highest.
  Steady born = 0;  // Of the current version; for an unfinished key, when it was stored or loaded.
  bool lost = false;        // A certified version above it is not here.
  bool unfinished = false;  // A new key, whose first version is not certified yet.

  bool alarmed() const { return uncertified.size() >= kMaxUncertified; }
  // The lowest version that is held, if any.
  const Holding* any() const;
  Version current_version() const { return current ? current->record.version : Version{}; }
};

// A share from an old node's backup.
struct BackedUpShare {
  HoldingPtr holding;
  Bytes note;
};

class Ledger {
 public:
  Ledger(const IdentityKey& identity, Driver& driver) : identity_(identity), driver_(driver) {}

  const IdentityKey& identity() const { return identity_; }
  void add_membership(MembershipPtr members);
  // These two may return null.
  const MembershipPtr& newest() const { return newest_; }
  MembershipPtr membership(const Digest& group) const;
  // As an operator knows it, such as "node 2". Empty if it is in no membership.
  std::string name_of(const IdentityKey& node) const;
  bool is_superseded(const Holding& holding) const {
    return holding.members->since != newest_->since;
  }

  const std::map<ItemId, LedgerItem>& items() const { return items_; }
  const LedgerItem* find(const ItemId& id) const;
  HoldingPtr current(const ItemId& id) const;
  // The share to deal from: in a restore the one from a backup, otherwise the current one. Or null.
  HoldingPtr parent_for(Ceremony kind, const ItemId& id) const;
  // The newest committee's epoch record, or null.
  HoldingPtr epoch() const { return current(committee_); }
  Version highest_joined(const ItemId& id) const;
  // The items that are unfinished, with their owners.
  const std::map<ItemId, IdentityKey>& unfinished() const { return unfinished_; }

  void load(ByteView key, ByteView value, Moment now);
  void join(const std::vector<ItemId>& ids, Version version);
  void hold(const std::vector<HoldingPtr>& uncertified, bool is_new_key, Steady now);
  // Acts on those that are above the current versions, and returns the items that changed. Throws
  // Abort, and changes nothing, if one of those is not validly certified.
  std::vector<ItemId> switch_to(std::span<const CertifiedRecord> records, Moment now);
  void erase(std::span<const ItemId> ids);

  // In memory only; an entry goes when its key is switched or erased.
  std::map<ItemId, BackedUpShare> backed_up;

 private:
  using Staged = std::map<ItemId, LedgerItem>;
  bool stage_switch(const CertifiedRecord& certified, LedgerItem& item, Moment now) const;
  void commit(Staged staged);
  void put(const ItemId& id, LedgerItem item);

  IdentityKey identity_;
  Driver& driver_;
  std::map<Digest, MembershipPtr> memberships_;
  MembershipPtr newest_;
  ItemId committee_{};
  std::map<ItemId, LedgerItem> items_;
  std::map<ItemId, IdentityKey> unfinished_;
  // One stored version stands for every join, so after a restart it bounds all items.
  Version joined_before_start_, stored_join_;
};

}  // namespace qhsm::threshold
