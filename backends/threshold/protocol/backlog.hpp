// The items that wait for a refresh, a reshare or a restore, and how they are cut into batches.
#pragma once

#include <list>

#include "threshold/protocol/ledger.hpp"

namespace qhsm::threshold {

// An item stays until it is done, whoever proposed it, so that a failed batch is tried again.
class Backlog {
 public:
  using Filter = std::function<bool(const ItemId&)>;

  // Those that need this kind of ceremony now and are `wanted`, oldest first.
  Backlog(const Ledger& ledger, Ceremony kind, const Filter& wanted);

  std::size_t size() const { return entries_.size(); }
  // Only before the ledger changes.
  std::vector<HoldingPtr> parents() const;

  // Drops items from the front for as long as they are done. False if the first is not.
  bool drop_done();
  // The parents of at most `most` items that are `wanted`, all under one committee.
  std::vector<CertifiedRecord> next_batch(std::size_t most, const Filter& wanted);

 private:
  struct Entry {
    ItemId id;
    Version listed;  // Its version then.
  };
  bool is_done(const Entry& entry) const;

  const Ledger& ledger_;
  Ceremony kind_;
  std::list<Entry> entries_;
};

}  // namespace qhsm::threshold
