#include "threshold/node/key_life.hpp"

#include <fmt/core.h>

#include <ranges>
#include <set>

namespace qhsm::node {
namespace {

// How long a node can tell the others that a key is gone, and of how many.
constexpr Millis kTombstoneLife = Millis{30} * 86'400'000;
constexpr std::size_t kMaxTombstones = 5000;
constexpr auto kUseSavingPeriod = 1h;

struct StoredFacts {
  wire::KeyFacts facts;
  Millis since = 0;

  static auto fields(auto& m) { return std::tie(m.facts, m.since); }
};

Change row_of(const Key& key) {
  Change change{Table::key_facts, to_bytes(key.id), std::nullopt};
  if (key.facts) change.value = wire::to_secret_cbor(StoredFacts{*key.facts, key.since});
  return change;
}

wire::KeyFacts facts_of(const Key& key) { return key.facts ? *key.facts : wire::KeyFacts{key.id}; }

void set_facts(Key& key, wire::KeyFacts facts) {
  key.facts = std::make_shared<const wire::KeyFacts>(std::move(facts));
}

wire::KeyFacts facts_from(const wire::KeyNote& note) {
  if (note.kind == wire::NoteKind::keep) return {.key = note.key, .kept = note};
  if (note.kind == wire::NoteKind::describe) return {.key = note.key, .described = note};
  return {.key = note.key, .destroyed = note};
}

// A tombstone is what is left of an erased key: its id, and the facts that erased it.
using Tombstones = std::vector<std::pair<Millis, ItemId>>;

Tombstones outworn(Tombstones all, Millis now) {
  if (all.size() > kMaxTombstones) {
    std::ranges::sort(all);
    all.resize(all.size() - kMaxTombstones);
  } else {
    std::erase_if(all, [&](const auto& each) { return each.first + kTombstoneLife >= now; });
  }
  return all;
}

}  // namespace

KeyLife::KeyLife(Core& core, Router& router) : core_(core) {
  core.rows.read(Table::key_facts, [&](ByteView, ByteView value) {
    auto stored = wire::from_cbor<StoredFacts>(value);
    const ItemId id = stored.facts.key;
    core.keys.set_facts(id, std::make_shared<const wire::KeyFacts>(std::move(stored.facts)),
                        stored.since);
  });
  core.rows.read(Table::inherited_facts, [&](ByteView key, ByteView value) {
    inherited_[wire::from_cbor<ItemId>(key)] = wire::from_cbor<std::vector<Bytes>>(value);
  });
  router.add(kClient, core.keeper, this, &KeyLife::note);
  core.keeper.every(1s, [this, pace = ScanPace(core.keys)]() mutable {
    if (pace.take_turn()) tidy();
    core_.rows.write_deferred();
  });
}

KeyLife::Update KeyLife::merged(Key key, const wire::KeyFacts& told, OrderAge accepted) const {
  const Millis now = unix_time_ms();
  const wire::KeyState before = key.state();
  wire::KeyFacts facts = facts_of(key);
  auto actions = merge_facts(facts, told, key, core_.authority.policy()->history(), now, accepted);
  if (!actions.empty()) set_facts(key, std::move(facts));
  if (key.state() != before) key.since = now;
  return {std::move(key), std::move(actions)};
}

void KeyLife::commit(std::vector<Update> updates, const std::string& source) {
  std::erase_if(updates, [](const Update& each) { return each.actions.empty(); });
  std::vector<Change> rows;
  rows.reserve(updates.size());
  for (const Update& each : updates) rows.push_back(row_of(each.key));
  core_.rows.write(std::move(rows));
  std::vector<ItemId> doomed;
  for (const auto& [key, actions] : updates) {
    core_.keys.set_facts(key.id, key.facts, key.since);
    for (const std::string& action : actions) {
      core_.audit.record(source, action, "key=" + short_hex(key.id));
    }
    if (must_be_erased(key)) doomed.push_back(key.id);
  }
  erase(doomed, "as ordered");
}

void KeyLife::set_lazily(const Key& key) {
  core_.rows.defer(row_of(key));
  core_.keys.set_facts(key.id, key.facts, key.since);
}

void KeyLife::note(const CallPtr& call, wire::KeyNote& note) {
  const std::optional<Key> key = core_.keys.find(note.key);
  const bool destroys = note.kind == wire::NoteKind::destroy;
  if (destroys && !(key && key->held())) {
    const bool withdrawn = custody_->withdraw(note.key, call->peer());
    if (withdrawn) core_.audit.record(call->party().name, "withdraw", "key=" + short_hex(note.key));
    if (withdrawn || key) return call->reply(wire::Done{});
  }
  refuse_unless(key && key->held(), Reason::unknown_key, "the key is not on this node");
  refuse_unless(key->owner == call->peer(), Reason::not_granted,
                "only its owner may keep, describe or destroy a key");
  refuse_unless(note.time <= unix_time_ms() + wire::kMaxClockSkew, Reason::invalid,
                "the client's clock is more than 5 minutes ahead of the node's");

  const wire::KeyFacts told = facts_from(note);
  // Merged into no facts, a note counts exactly if it is valid.
  wire::KeyFacts alone{note.key};
  refuse_unless(!merge_facts(alone, told, *key, call->policy().history(), unix_time_ms()).empty(),
                Reason::invalid, "the note is too long, or its owner has not signed it");
  Update update = merged(*key, told);
  refuse_unless(!destroys || update.key.state() == wire::KeyState::retired, Reason::invalid,
                "an admin has brought the key back since the time of this note");
  commit({std::move(update)}, call->party().name);
  call->reply(wire::Done{});
}

void KeyLife::obey(const wire::Order& order) {
  const bool purges = order.action == wire::Action::purge;
  std::vector<Update> updates;
  std::vector<ItemId> absent;
  for (const ItemId& id : std::set<ItemId>(order.keys.begin(), order.keys.end())) {
    wire::KeyFacts told{id};
    (purges ? told.purged : told.unretired) = order;
    Key key = core_.keys.find(id).value_or(Key{id});
    if (key.held()) {
      updates.push_back(merged(std::move(key), told));
      if (!purges && updates.back().key.state() == wire::KeyState::retired) {
        throw Refused(Reason::invalid,
                      fmt::format("key {} was retired after the order was issued", short_hex(id)));
      }
    } else if (purges) {
      // Other nodes may hold it, and this one may hold a version that was never certified.
      set_facts(key, std::move(told));
      key.since = unix_time_ms();
      updates.push_back({std::move(key), {"purge"}});
      absent.push_back(id);
    } else {
      throw Refused(Reason::unknown_key, fmt::format("key {} is not on this node", short_hex(id)));
    }
  }
  commit(std::move(updates), "admins");
  if (!absent.empty()) custody_->erase(absent);
}

// Of k members that report the same order one is honest, and has seen it delivered in time.
KeyLife::Update KeyLife::heard(Key key, const wire::KeyFacts& told, const IdentityKey& peer) {
  const threshold::MembershipPtr members = key.share->members;
  Update update = merged(std::move(key), told);
  if (!members->number_of(peer)) return update;
  for (const auto member : {&wire::KeyFacts::unretired, &wire::KeyFacts::purged}) {
    const std::optional<wire::Order>& order = told.*member;
    if (!order) continue;
    const std::optional<wire::Order> own = facts_of(update.key).*member;
    if (own && own->issued >= order->issued) continue;
    const std::pair subject{told.key, order->action};
    std::map<IdentityKey, Digest>& said = witnesses_[subject];
    const Digest hash = said[peer] = hash_of(*order);
    if (std::ranges::count(said | std::views::values, hash) < members->k) continue;
    witnesses_.erase(subject);
    wire::KeyFacts vouched{told.key};
    vouched.*member = order;
    Update more = merged(update.key, vouched, OrderAge::lapsed_too);
    update.key = std::move(more.key);
    update.actions.insert(update.actions.end(), more.actions.begin(), more.actions.end());
  }
  return update;
}

void KeyLife::learn(std::span<const wire::KeyFacts> told, const IdentityKey& peer) {
  std::vector<Update> updates;
  std::set<ItemId> seen;
  for (const wire::KeyFacts& facts : told) {
    std::optional<Key> key = core_.keys.find(facts.key);
    if (key && key->held() && seen.insert(facts.key).second) {
      updates.push_back(heard(std::move(*key), facts, peer));
    }
  }
  commit(std::move(updates), core_.authority.policy()->name_of(peer));
}

Bytes KeyLife::bequest(const ItemId& id) const {
  const std::optional<Key> key = core_.keys.find(id);
  return key && key->facts ? wire::to_cbor(*key->facts) : Bytes();
}

void KeyLife::inherit(const ItemId& id, std::span<const Bytes> bequests) {
  // A key that comes back, as in a restore, is not bound by how it went.
  if (const auto key = core_.keys.find(id); key && !key->held()) set_lazily(Key{id});
  std::set<Bytes> distinct(bequests.begin(), bequests.end());
  distinct.erase(Bytes());
  if (distinct.empty()) return;
  const std::vector<Bytes>& waiting = inherited_[id] = {distinct.begin(), distinct.end()};
  core_.rows.defer({Table::inherited_facts, wire::to_cbor(id), wire::to_secret_cbor(waiting)});
}

void KeyLife::arrived(const ItemId& id) {
  const auto waiting = inherited_.extract(id);
  if (waiting.empty()) return;
  Key key = core_.keys.find(id).value();
  for (const Bytes& bequest : waiting.mapped()) {
    try {
      auto told = wire::from_cbor<wire::KeyFacts>(bequest);
      told.purged.reset();
      key = merged(key, told, OrderAge::lapsed_too).key;
    } catch (const MalformedCbor&) {
      log(Severity::warning, "a dealer sent malformed facts about key " + short_hex(id));
    }
  }
  set_lazily(key);
  core_.rows.defer({Table::inherited_facts, wire::to_cbor(id), std::nullopt});
}

void KeyLife::departed(const ItemId& id) {
  std::optional<Key> key = core_.keys.find(id);
  if (!key || !key->held()) return;
  core_.keys.release(id);
  if (!key->facts) return;
  if (must_be_erased(*key)) {
    wire::KeyFacts tombstone = *key->facts;
    tombstone.described.reset();
    set_facts(*key, std::move(tombstone));
  } else {
    key->facts.reset();
  }
  key->since = unix_time_ms();
  set_lazily(*key);
}

bool KeyLife::is_idle(const Key& key, Millis last_used) const {
  return key.held() && key.state() == wire::KeyState::session &&
         last_used + Millis{1000} * core_.authority.policy()->file().session_key_seconds <
             unix_time_ms();
}

void KeyLife::erase(std::span<const ItemId> ids, std::string_view why) {
  if (ids.empty()) return;
  custody_->erase(ids);
  for (const ItemId& id : ids) {
    core_.audit.record("node", "erase", fmt::format("key={} {}", short_hex(id), why));
  }
}

void KeyLife::tidy() {
  const Millis now = unix_time_ms();
  const Millis delay = Millis{1000} * core_.authority.policy()->file().purge_after_seconds;
  const bool saving = Clock::now() >= next_use_saving_;
  if (saving) next_use_saving_ = Clock::now() + kUseSavingPeriod;
  std::vector<ItemId> doomed;
  std::vector<ItemId> overdue;
  std::vector<ItemId> abandoned;
  std::vector<Key> changed;
  Tombstones tombstones;
  core_.keys.for_each({}, [&](const Key& key, Millis last_used) {
    if (!key.held()) {
      tombstones.emplace_back(key.since, key.id);
    } else if (must_be_erased(key)) {
      doomed.push_back(key.id);
    } else if (key.state() == wire::KeyState::retired) {
      if (delay != 0 && key.since + delay < now) overdue.push_back(key.id);
    } else if (key.whole && is_idle(key, last_used)) {
      abandoned.push_back(key.id);  // A split key needs the other nodes' word as well.
    } else if (saving && key.state() == wire::KeyState::session && last_used != key.since) {
      // So that restarts do not keep an abandoned key alive.
      set_facts(changed.emplace_back(Key{.id = key.id, .since = last_used}), facts_of(key));
    }
    return true;
  });
  for (const Key& key : changed) set_lazily(key);
  for (const auto& [since, id] : outworn(std::move(tombstones), now)) set_lazily(Key{id});
  erase(doomed, "as ordered");
  erase(overdue, "after the purge delay");
  erase(abandoned, "as an unused session key");
}

}  // namespace qhsm::node
