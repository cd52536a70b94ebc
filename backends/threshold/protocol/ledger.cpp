#include "threshold/protocol/ledger.hpp"

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {
namespace {

// A row's key is an item's id, or this.
constexpr std::string_view kJoinedKey = "joined";
constexpr std::uint64_t kRowFormat = 1;

// [format, [unfinished, [[certified, record, secret]...]]], lowest version first.
SecretBytes encode_item(const LedgerItem& item) {
  CborWriter out;
  out.array(2).uint(kRowFormat).array(2).boolean(item.unfinished);
  out.array(item.uncertified.size() + (item.current ? 1 : 0));
  if (item.current) {
    write(out.array(3).boolean(true), *item.current);
    out.bytes(Unshielded(item.current->secret).expose());
  }
  for (const HoldingPtr& holding : item.uncertified) {
    write(out.array(3).boolean(false), holding->record);
    out.bytes(Unshielded(holding->secret).expose());
  }
  return out.take_secret();
}

// A version from the future is as old as this node's knowledge of it.
Steady birth_of(const Version& version, Moment now) {
  return now.steady - static_cast<Steady>(now.wall - std::min(now.wall, version.time));
}

}  // namespace

const Holding* LedgerItem::any() const {
  if (current) return current.get();
  return uncertified.empty() ? nullptr : uncertified.front().get();
}

void Ledger::add_membership(MembershipPtr members) {
  check_membership(*members);
  memberships_.try_emplace(members->hash, members);
  if (newest_ && newest_->generation >= members->generation) return;
  committee_ = members->committee();
  insist(!newest_ || members->since != newest_->since || committee_ == newest_->committee(),
         Check::membership);
  newest_ = std::move(members);
}

MembershipPtr Ledger::membership(const Digest& group) const {
  const auto found = memberships_.find(group);
  return found == memberships_.end() ? nullptr : found->second;
}

std::string Ledger::name_of(const IdentityKey& node) const {
  const Membership* latest = nullptr;
  for (const auto& [hash, members] : memberships_) {
    if (members->number_of(node) &&
        (latest == nullptr || members->generation > latest->generation)) {
      latest = members.get();
    }
  }
  if (latest == nullptr) return {};
  std::string name = "node " + std::to_string(*latest->number_of(node));
  if (latest != newest_.get()) name += " of generation " + std::to_string(latest->generation);
  return name;
}

const LedgerItem* Ledger::find(const ItemId& id) const {
  const auto found = items_.find(id);
  return found == items_.end() ? nullptr : &found->second;
}

HoldingPtr Ledger::current(const ItemId& id) const {
  const LedgerItem* item = find(id);
  return item == nullptr ? nullptr : item->current;
}

HoldingPtr Ledger::parent_for(Ceremony kind, const ItemId& id) const {
  if (kind != Ceremony::restore) return current(id);
  const auto found = backed_up.find(id);
  return found == backed_up.end() ? nullptr : found->second.holding;
}

Version Ledger::highest_joined(const ItemId& id) const {
  const LedgerItem* item = find(id);
  return std::max(joined_before_start_, item == nullptr ? Version{} : item->joined);
}

void Ledger::load(ByteView key, ByteView value, Moment now) {
  CborReader in(value);
  in.array_of(2);
  if (in.uint() != kRowFormat) throw MalformedCbor("the node's store is from a later release");
  if (text_of(key) == kJoinedKey) {
    joined_before_start_ = stored_join_ = read_version(in);
    in.finish();
    return;
  }

  in.array_of(2);
  LedgerItem item{.unfinished = in.boolean()};
  for (std::size_t left = in.array(); left > 0; --left) {
    in.array_of(3);
    const bool is_current = in.boolean();
    CertifiedRecord certified =
        is_current ? read_certified_record(in) : CertifiedRecord{read_record(in)};
    certified.hash = hash_of(certified.record);
    const MembershipPtr members = membership(certified.record.group);
    insist(members != nullptr, Check::unknown_group);
    const std::optional<NodeId> self = members->number_of(identity_);
    insist(self.has_value(), Check::not_a_party);
    insist(same_bytes(certified.record.id, key) && certified.record.version > item.joined,
           Check::malformed);
    item.joined = certified.record.version;
    (is_current ? item.current : item.uncertified.emplace_back()) =
        make_holding(std::move(certified), members, *self, in.bytes());
  }
  in.finish();
  insist(item.any() != nullptr, Check::malformed);
  item.born = item.current ? birth_of(item.current_version(), now) : now.steady;
  const ItemId id = item.any()->record.id;
  put(id, item);
  if (item.current) driver_.serve(id, item.current);
}

void Ledger::join(const std::vector<ItemId>& ids, Version version) {
  if (version > stored_join_) {
    CborWriter out;
    write(out.array(2).uint(kRowFormat), version);
    const Row row{to_bytes(bytes_of(kJoinedKey)), out.take_secret()};
    driver_.store({&row, 1});
    stored_join_ = version;
  }
  for (const ItemId& id : ids) items_[id].joined = version;
}

void Ledger::hold(const std::vector<HoldingPtr>& uncertified, bool is_new_key, Steady now) {
  Staged staged;
  for (const HoldingPtr& holding : uncertified) {
    LedgerItem& item = staged[holding->record.id];
    if (const LedgerItem* known = find(holding->record.id)) item = *known;
    item.unfinished = is_new_key;
    if (is_new_key) item.born = now;
    item.uncertified.push_back(holding);
    item.joined = std::max(item.joined, holding->record.version);
  }
  commit(std::move(staged));
}

bool Ledger::stage_switch(const CertifiedRecord& certified, LedgerItem& item, Moment now) const {
  const Record& record = certified.record;
  const MembershipPtr members = membership(record.group);
  if (members->number_of(identity_)) {
    const auto held = std::ranges::find(item.uncertified, certified.hash,
                                        [](const HoldingPtr& holding) { return holding->hash; });
    if (held == item.uncertified.end()) {
      // The old share stays: with other rolled-back nodes' it may be all that is left of the key.
      item.lost = item.current || !record.is_key();
      return false;
    }
    item.current =
        make_holding(certified, members, (*held)->self, Unshielded((*held)->secret).expose());
    item.born = now.steady;  // Not the version's time, which its proposer chose.
  } else {
    const Holding* held = item.any();
    if (held == nullptr || held->record.version >= record.version) return false;
    insist(record.is_key() && held->record.is_key() &&
               record.key().public_key == held->record.key().public_key,
           Check::key_changed);
    item.current = nullptr;
  }
  item.lost = item.unfinished = false;
  std::erase_if(item.uncertified, [&](const HoldingPtr& holding) {
    return holding->record.version <= record.version;
  });
  return true;
}

std::vector<ItemId> Ledger::switch_to(std::span<const CertifiedRecord> records, Moment now) {
  std::vector<CertifiedRecord> newer;
  for (const CertifiedRecord& certified : records) {
    const LedgerItem* item = find(certified.record.id);
    if (item != nullptr && certified.record.version > item->current_version()) {
      newer.push_back(certified);
    }
  }
  verify(newer, [this](const Digest& group) { return membership(group); });

  Staged staged;
  std::vector<ItemId> changed;
  for (const CertifiedRecord& certified : newer) {
    const ItemId& id = certified.record.id;
    LedgerItem item = staged.contains(id) ? staged.at(id) : items_.at(id);
    if (certified.record.version <= item.current_version()) continue;
    if (stage_switch(certified, item, now)) {
      staged[id] = std::move(item);
      changed.push_back(id);
    } else {
      items_.at(id).lost = item.lost;
    }
  }
  commit(std::move(staged));
  for (const ItemId& id : changed) backed_up.erase(id);
  return changed;
}

void Ledger::erase(std::span<const ItemId> ids) {
  Staged staged;
  for (const ItemId& id : ids) {
    backed_up.erase(id);
    if (items_.contains(id)) staged.try_emplace(id);
  }
  commit(std::move(staged));
}

void Ledger::put(const ItemId& id, LedgerItem item) {
  unfinished_.erase(id);
  if (item.any() == nullptr) {
    items_.erase(id);
    return;
  }
  if (item.unfinished) unfinished_[id] = item.any()->record.key().owner;
  items_[id] = std::move(item);
}

void Ledger::commit(Staged staged) {
  if (staged.empty()) return;
  std::vector<Row> rows;
  for (const auto& [id, item] : staged) {
    rows.push_back({to_bytes(id)});
    if (item.any() != nullptr) rows.back().value = encode_item(item);
  }
  driver_.store(rows);
  for (auto& [id, item] : staged) {
    const HoldingPtr served = item.current;
    const bool changes = served != current(id);
    put(id, std::move(item));
    if (changes) driver_.serve(id, served);
  }
}

}  // namespace qhsm::threshold
