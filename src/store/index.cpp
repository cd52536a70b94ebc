#include "store/index.hpp"

#include <algorithm>
#include <numeric>

namespace qhsm::store {

TermSnapshot::TermSnapshot(const std::vector<const Entry*>& entries)
    : starts_(std::bit_ceil(entries.size() / 8) + 1) {
  for (const Entry* entry : entries) {
    for (const std::uint64_t term : entry->terms) ++starts_[bucket_of(term) + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  postings_.resize(starts_.back());
  std::vector<std::size_t> ends = starts_;
  for (const Entry* entry : entries) {
    for (const std::uint64_t term : entry->terms) {
      postings_[ends[bucket_of(term)]++] = {term, entry->id};
    }
  }
  for (std::size_t bucket = 0; bucket + 1 < starts_.size(); ++bucket) {
    std::ranges::stable_sort(postings_.data() + starts_[bucket], postings_.data() + ends[bucket],
                             {}, &Posting::term);
  }
}

std::span<const TermSnapshot::Posting> TermSnapshot::having(std::uint64_t term) const {
  const std::size_t bucket = bucket_of(term);
  return std::ranges::equal_range(postings_.data() + starts_[bucket],
                                  postings_.data() + starts_[bucket + 1], term, {}, &Posting::term);
}

Index::Index(Entries entries) : entries_(std::move(entries)), at_first_(all()) {
  for (const auto& [id, entry] : entries_) {
    if (entry.kind == Kind::audit) audit_segments_.insert(id);
    // No store gets this far by counting, so a row beyond it was planted to use up the ids.
    if (id < kIdLimit / 2) highest_id_ = std::max(highest_id_, id);
  }
}

std::vector<const Entry*> Index::all() const {
  std::vector<const Entry*> all;
  all.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) all.push_back(&entry);
  std::ranges::sort(all, {}, &Entry::id);
  return all;
}

const Entry* Index::get(RecordId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

void Index::add(const Entry& entry) {
  entries_.emplace(entry.id, entry);
  if (entry.kind == Kind::audit) audit_segments_.insert(entry.id);
  for (const std::uint64_t term : entry.terms) added_[term].insert(entry.id);
}

void Index::remove(RecordId id) {
  const auto node = entries_.extract(id);
  if (node.empty()) return;
  audit_segments_.erase(id);
  for (const std::uint64_t term : node.mapped().terms) {
    const auto ids = added_.find(term);
    if (ids != added_.end() && ids->second.erase(id) != 0 && ids->second.empty()) added_.erase(ids);
  }
}

std::vector<const Entry*> Index::having(const Terms& terms) const {
  if (terms.begin() == terms.end()) return all();
  std::size_t fewest = SIZE_MAX;
  std::span<const TermSnapshot::Posting> old_ids;
  const std::set<RecordId>* new_ids = nullptr;
  for (const std::uint64_t term : terms) {
    const auto postings = at_first_.having(term);
    const auto added = added_.find(term);
    const std::set<RecordId>* ids = added == added_.end() ? nullptr : &added->second;
    const std::size_t count = postings.size() + (ids == nullptr ? 0 : ids->size());
    if (count < fewest) std::tie(fewest, old_ids, new_ids) = std::tuple(count, postings, ids);
  }

  std::vector<const Entry*> matches;
  const auto consider = [&](RecordId id) {
    const Entry* entry = get(id);
    if (entry != nullptr && entry->terms.includes(terms)) matches.push_back(entry);
  };
  for (const auto& posting : old_ids) {
    if (new_ids == nullptr || !new_ids->contains(posting.id)) consider(posting.id);
  }
  if (new_ids != nullptr) {
    std::ranges::for_each(*new_ids, consider);
    std::ranges::sort(matches, {}, &Entry::id);
  }
  return matches;
}

}  // namespace qhsm::store
