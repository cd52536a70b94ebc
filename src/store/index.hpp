// The entries in memory, by id and by term.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "store/row_codec.hpp"

namespace qhsm::store {

class Index {
 public:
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
  std::unordered_map<std::uint64_t, std::vector<RecordId>> ids_by_term_;  // Each is sorted.
  std::set<RecordId> audit_segments_;
};

}  // namespace qhsm::store
