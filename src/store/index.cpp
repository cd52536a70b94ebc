#include "store/index.hpp"

#include <algorithm>

namespace qhsm::store {

const Entry* Index::get(RecordId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

void Index::add(const Entry& entry) {
  entries_.emplace_hint(entries_.end(), entry.id, entry);
  if (entry.kind == Kind::audit) audit_segments_.insert(audit_segments_.end(), entry.id);
  for (const std::uint64_t term : entry.terms) {
    std::vector<RecordId>& ids = ids_by_term_[term];
    const bool is_newest = ids.empty() || ids.back() < entry.id;
    ids.insert(is_newest ? ids.end() : std::ranges::lower_bound(ids, entry.id), entry.id);
  }
}

void Index::remove(RecordId id) {
  const auto node = entries_.extract(id);
  if (node.empty()) return;
  audit_segments_.erase(id);
  for (const std::uint64_t term : node.mapped().terms) {
    std::vector<RecordId>& ids = ids_by_term_.at(term);
    ids.erase(std::ranges::lower_bound(ids, id));
    if (ids.empty()) ids_by_term_.erase(term);
  }
}

std::vector<const Entry*> Index::having(const Terms& terms) const {
  std::vector<const Entry*> matches;
  const std::vector<RecordId>* rarest = nullptr;
  for (const std::uint64_t term : terms) {
    const auto found = ids_by_term_.find(term);
    if (found == ids_by_term_.end()) return matches;
    if (rarest == nullptr || found->second.size() < rarest->size()) rarest = &found->second;
  }
  if (rarest == nullptr) {
    for (const auto& [id, entry] : entries_) matches.push_back(&entry);
    return matches;
  }
  for (const RecordId id : *rarest) {
    const Entry& entry = entries_.at(id);
    if (std::ranges::all_of(terms,
                            [&](std::uint64_t term) { return entry.terms.contains(term); })) {
      matches.push_back(&entry);
    }
  }
  return matches;
}

}  // namespace qhsm::store
