#include "store/catalog.hpp"

#include <fmt/core.h>

namespace qhsm::store {

std::string describe(RecordId id, const Casualty& casualty) {
  if (id == kUnknownRecord) return "some records may be missing, and their ids are not known";
  constexpr std::string_view kFaults[] = {
      "is damaged",
      "is missing",
      "has been replaced by an older or forged version",
      "was deleted and has been put back",
      "is intact, but cannot be shown to be the latest version",
  };
  const std::string_view fault = kFaults[static_cast<std::size_t>(casualty.fault)];
  if (casualty.kind == Kind::vault) return fmt::format("the backend's state {}", fault);
  if (casualty.kind == Kind::audit) return fmt::format("part {} of the audit log {}", id, fault);
  return fmt::format("record {} {}", id, fault);
}

Catalog::Catalog(RecordTable table, const RowCodec& codec, const Tally* expected)
    : was_read_with_keys_(codec.keys() != nullptr) {
  Index::Entries entries;
  std::set<RecordId> invalid;
  const bool whole = table.scan([&](RecordId id, ByteView stored) {
    const auto entry = codec.decode_entry(id, stored);
    if (!entry) {
      invalid.insert(id < kIdLimit ? id : kUnknownRecord);
      return false;
    }
    const bool is_new = entries.emplace(id, *entry).second;
    if (is_new && codec.keys() != nullptr) tally_.toggle(*codec.keys(), *entry);
    return true;
  });
  index_ = Index(std::move(entries));
  if (codec.keys() != nullptr) locate_damage(*codec.keys(), expected);
  for (const RecordId id : invalid) casualties_[id].fault = Fault::unreadable;
  // The manifest does not know the unvouched records that a damaged page may have held.
  if (!whole) casualties_.try_emplace(kUnknownRecord);
}

void Catalog::locate_damage(const Keys& keys, const Tally* expected) {
  if (expected != nullptr && *expected == tally_) return;
  std::array<std::vector<const Entry*>, Tally::kBuckets> buckets;
  for (const Entry* entry : index_.all()) {
    if (entry->kind != Kind::unvouched) buckets[Tally::bucket_of(entry->id)].push_back(entry);
  }
  const auto is_located = [&](std::size_t bucket) {
    const auto difference = expected->difference(tally_, bucket);
    if (!difference) return true;
    if (const auto odd = explain(keys, *difference, bucket)) {
      const Entry* present = index_.get(odd->id);
      const Fault fault = present == nullptr                   ? Fault::missing
                          : name_of(*present) == name_of(*odd) ? Fault::planted
                                                               : Fault::outdated;
      casualties_[odd->id] = {fault, odd->kind};
      return true;
    }
    for (const Entry* present : buckets[bucket]) {
      const auto current = explain(keys, *difference, bucket, present);
      if (!current || current->id != present->id) continue;
      casualties_[current->id] = {Fault::outdated, current->kind};
      return true;
    }
    return false;
  };
  for (std::size_t bucket = 0; bucket < Tally::kBuckets; ++bucket) {
    if (expected != nullptr && is_located(bucket)) continue;
    casualties_.try_emplace(kUnknownRecord);
    for (const Entry* entry : buckets[bucket]) {
      casualties_[entry->id] = {Fault::unverified, entry->kind};
    }
  }
}

bool Catalog::catch_up(RecordTable table, const RowCodec& codec, const Tally* expected,
                       std::span<const RecordId> ids) {
  if (!casualties_.empty()) return false;
  for (const RecordId id : ids) {
    const auto stored = table.entry(id);
    const auto entry = stored ? codec.decode_entry(id, *stored) : std::nullopt;
    if (stored && !entry) return false;
    change(id, entry ? &*entry : nullptr, codec.keys());
  }
  return codec.keys() == nullptr || (expected != nullptr && *expected == tally_);
}

bool Catalog::is_proved_by(const Tally& expected) const {
  return was_read_with_keys_ && casualties_.empty() && tally_ == expected;
}

void Catalog::change(RecordId id, const Entry* entry, const Keys* keys) {
  if (keys == nullptr) was_read_with_keys_ = false;
  if (const Entry* previous = index_.get(id)) {
    if (keys != nullptr) tally_.toggle(*keys, *previous);
    index_.remove(id);
  }
  if (entry == nullptr) return;
  if (keys != nullptr) tally_.toggle(*keys, *entry);
  index_.add(*entry);
}

}  // namespace qhsm::store
