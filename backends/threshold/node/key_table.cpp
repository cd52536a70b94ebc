#include "threshold/node/key_table.hpp"

#include "crypto/hedge.hpp"

namespace qhsm::node {
namespace {

constexpr auto kRestPerKey = 100us;

// Roughly what they take in a message.
std::size_t size_of(const wire::KeyFacts& facts) {
  std::size_t size = 1024 + (facts.described ? facts.described->description.size() : 0);
  for (const auto* order : {&facts.unretired, &facts.purged}) {
    if (*order) size += 100 * ((*order)->keys.size() + (*order)->signatures.size());
  }
  return size;
}

}  // namespace

wire::KeyState Key::state() const {
  if (facts && facts->destroyed &&
      (!facts->unretired || facts->unretired->issued < facts->destroyed->time)) {
    return wire::KeyState::retired;
  }
  return uses.temporary && !(facts && facts->kept) ? wire::KeyState::session : wire::KeyState::live;
}

KeyTable::KeyTable() {
  random_bytes("run of a node",
               {reinterpret_cast<std::uint8_t*>(&latest_.run), sizeof latest_.run});
}

std::optional<Key> KeyTable::find(const ItemId& id) const {
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return std::nullopt;
  return found->second.key;
}

void KeyTable::mark_used(const ItemId& id, Millis now) {
  const std::shared_lock lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end()) found->second.last_used = now;
}

Millis KeyTable::last_use(const ItemId& id) const {
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? 0 : found->second.last_used.load();
}

void KeyTable::for_each(const std::optional<ItemId>& after, const Visit& visit) const {
  const std::shared_lock lock(mutex_);
  auto each = after ? entries_.upper_bound(*after) : entries_.begin();
  while (each != entries_.end() && visit(each->second.key, each->second.last_used)) ++each;
}

void KeyTable::update(const ItemId& id, const std::function<void(Entry&)>& edit) {
  Key replaced;  // Its secrets are wiped after the lock is released.
  const std::scoped_lock lock(mutex_);
  const auto [place, added] = entries_.try_emplace(id);
  Entry& entry = place->second;
  replaced = entry.key;
  entry.key.id = id;
  edit(entry);
  if (entry.key.held() && !replaced.held()) ++held_count_;
  if (!entry.key.held() && replaced.held()) --held_count_;
  if (added) entry.last_used = entry.key.since != 0 ? entry.key.since : unix_time_ms();
  if (!entry.key.held() && !entry.key.facts) entries_.erase(place);
}

void KeyTable::hold(threshold::HoldingPtr share) {
  update(share->record.id, [&](Entry& entry) {
    entry.key.owner = share->record.key().owner;
    entry.key.uses = share->record.key().uses;
    entry.key.share = share;
  });
}

void KeyTable::hold(const ItemId& id, const IdentityKey& owner, const threshold::Uses& uses,
                    std::shared_ptr<const WholeKey> whole) {
  update(id, [&](Entry& entry) {
    entry.key.owner = owner;
    entry.key.uses = uses;
    entry.key.whole = std::move(whole);
  });
}

void KeyTable::release(const ItemId& id) {
  update(id, [](Entry& entry) {
    entry.key.share.reset();
    entry.key.whole.reset();
  });
}

void KeyTable::set_facts(const ItemId& id, std::shared_ptr<const wire::KeyFacts> facts,
                         Millis since) {
  update(id, [&](Entry& entry) {
    changes_.erase(entry.change);
    entry.change = ++latest_.change;
    if (facts) changes_[entry.change] = &entry;
    entry.key.facts = std::move(facts);
    entry.key.since = since;
  });
}

std::vector<wire::KeyFacts> KeyTable::changes(wire::Cursor& cursor, std::size_t size) const {
  const std::shared_lock lock(mutex_);
  if (cursor.run != latest_.run) cursor = {latest_.run, 0};
  std::vector<wire::KeyFacts> list;
  std::size_t total = 0;
  for (auto each = changes_.upper_bound(cursor.change); each != changes_.end() && total < size;
       ++each) {
    total += size_of(list.emplace_back(*each->second->key.facts));
    cursor.change = each->first;
  }
  return list;
}

threshold::HoldingPtr KeyTable::epoch(const ItemId& committee) const {
  const std::shared_lock lock(mutex_);
  const auto found = epochs_.find(committee);
  return found == epochs_.end() ? nullptr : found->second;
}

std::vector<threshold::HoldingPtr> KeyTable::epochs() const {
  const std::shared_lock lock(mutex_);
  std::vector<threshold::HoldingPtr> list;
  list.reserve(epochs_.size());
  for (const auto& [committee, epoch] : epochs_) list.push_back(epoch);
  return list;
}

void KeyTable::set_epoch(const ItemId& committee, threshold::HoldingPtr epoch) {
  const std::scoped_lock lock(mutex_);
  if (epoch) {
    epochs_[committee].swap(epoch);
  } else {
    epochs_.erase(committee);
  }
}

bool ScanPace::take_turn() {
  const Instant now = Clock::now();
  if (now < next_) return false;
  next_ = now + kRestPerKey * static_cast<std::int64_t>(keys_.held_count());
  return true;
}

}  // namespace qhsm::node
