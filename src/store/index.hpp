// The entries in memory, by id and by term.
#pragma once

#include <set>
#include <unordered_map>

#include "store/id_hash.hpp"
#include "store/row_codec.hpp"

namespace qhsm::store {

// The terms that a set of entries had at one moment. It is one flat array, because every login
// builds it, and a hash table of nodes would be most of that login's time.
class TermSnapshot {
 public:
  struct Posting {
    std::uint64_t term;
    RecordId id;
  };

  // `entries` are by rising id.
  explicit TermSnapshot(const std::vector<const Entry*>& entries);
  std::span<const Posting> having(std::uint64_t term) const;

 private:
  std::size_t bucket_of(std::uint64_t term) const { return term & (starts_.size() - 2); }

  std::vector<std::size_t> starts_;  // Of each of 2^n buckets, and the end of the last.
  std::vector<Posting> postings_;    // Sorted within each bucket.
};

class Index {
 public:
  using Entries = std::unordered_map<RecordId, Entry, IdHash>;

  explicit Index(Entries entries = {});

  std::size_t size() const { return entries_.size(); }
  // By rising id.
  std::vector<const Entry*> all() const;
  // Of the entries that it was made with, absurd ones excepted. Later ones advance the state.
  RecordId highest_id() const { return highest_id_; }
  const std::set<RecordId>& audit_segments() const { return audit_segments_; }
  const Entry* get(RecordId id) const;
  // The id must not be in it.
  void add(const Entry& entry);
  void remove(RecordId id);
  // The entries that have all the terms, by rising id.
  std::vector<const Entry*> having(const Terms& terms) const;

 private:
  Entries entries_;
  RecordId highest_id_ = kVaultId;
  std::set<RecordId> audit_segments_;
  TermSnapshot at_first_;  // Some of these have since been changed or removed.
  std::unordered_map<std::uint64_t, std::set<RecordId>, IdHash> added_;
};

}  // namespace qhsm::store
