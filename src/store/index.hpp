// The entries in memory, by id and by term.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "store/row_codec.hpp"

namespace qhsm::store {

// The terms that a set of entries had at one moment. It is one flat array, because every login
// builds it, and a hash table of nodes would be most of that login's time.
class TermSnapshot {
 public:
  struct Posting {
    std::uint64_t term;
    RecordId id;
    auto operator<=>(const Posting&) const = default;
  };

  explicit TermSnapshot(const std::map<RecordId, Entry>& entries);
  std::span<const Posting> having(std::uint64_t term) const;

 private:
  std::size_t bucket_of(std::uint64_t term) const { return term & (starts_.size() - 2); }

  std::vector<std::size_t> starts_;  // Of each of 2^n buckets, and the end of the last.
  std::vector<Posting> postings_;    // Sorted within each bucket.
};

class Index {
 public:
  explicit Index(std::map<RecordId, Entry> entries = {});

  const std::map<RecordId, Entry>& entries() const { return entries_; }
  const std::set<RecordId>& audit_segments() const { return audit_segments_; }
  const Entry* get(RecordId id) const;
  // The id must not be in it.
  void add(const Entry& entry);
  void remove(RecordId id);
  // The entries that have all the terms, by rising id.
  std::vector<const Entry*> having(const Terms& terms) const;

 private:
  std::map<RecordId, Entry> entries_;
  std::set<RecordId> audit_segments_;
  TermSnapshot at_first_;  // Some of these have since been changed or removed.
  std::unordered_map<std::uint64_t, std::set<RecordId>> added_;
};

}  // namespace qhsm::store
