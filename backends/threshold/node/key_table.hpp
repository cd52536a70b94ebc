#pragma once

#include <atomic>
#include <shared_mutex>

#include "qhsm/backend.hpp"
#include "threshold/node/authority.hpp"
#include "threshold/node/task.hpp"
#include "threshold/protocol/holding.hpp"
#include "threshold/wire/peer_messages.hpp"

namespace qhsm::node {

struct WholeKey {
  PublicKey public_key;
  std::unique_ptr<PrivateKey> key;
  std::size_t signature_size = 0;
  Shielded padding_key;
};

// What a node knows of one key, at one moment.
struct Key {
  ItemId id{};
  IdentityKey owner{};
  threshold::Uses uses;
  // One of these is set, unless the key is gone and only the facts that say so are left.
  threshold::HoldingPtr share;
  std::shared_ptr<const WholeKey> whole;
  std::shared_ptr<const wire::KeyFacts> facts;  // Null if there are none.
  // By this node's clock: when it was retired or erased, or a session key's last use that was
  // stored.
  Millis since = 0;

  bool held() const { return share || whole; }
  wire::KeyState state() const;
};

// The keys and epoch records that a node serves. Any thread may use it.
class KeyTable {
 public:
  KeyTable();

  std::optional<Key> find(const ItemId& id) const;
  // For session keys, which are erased once they have gone unused for long enough.
  void mark_used(const ItemId& id, Millis now);
  Millis last_use(const ItemId& id) const;
  // In the order of their ids, for as long as `visit` returns true. It must not use the table.
  using Visit = std::function<bool(const Key& key, Millis last_used)>;
  void for_each(const std::optional<ItemId>& after, const Visit& visit) const;
  // Not those of which only facts are left.
  std::size_t held_count() const { return held_count_; }

  // These keep the facts.
  void hold(threshold::HoldingPtr share);
  void hold(const ItemId& id, const IdentityKey& owner, const threshold::Uses& uses,
            std::shared_ptr<const WholeKey> whole);
  void release(const ItemId& id);
  // A key that has neither a secret nor facts leaves the table.
  void set_facts(const ItemId& id, std::shared_ptr<const wire::KeyFacts> facts, Millis since);

  // The facts that have changed after `cursor`, up to about `size` bytes, and moves it past them.
  std::vector<wire::KeyFacts> changes(wire::Cursor& cursor, std::size_t size) const;

  // Null if there is none.
  threshold::HoldingPtr epoch(const ItemId& committee) const;
  std::vector<threshold::HoldingPtr> epochs() const;
  void set_epoch(const ItemId& committee, threshold::HoldingPtr epoch);

 private:
  struct Entry {
    Key key;
    std::uint64_t change = 0;
    std::atomic<Millis> last_used = 0;
  };

  void update(const ItemId& id, const std::function<void(Entry&)>& edit);

  mutable std::shared_mutex mutex_;
  std::map<ItemId, Entry> entries_;
  std::atomic<std::size_t> held_count_ = 0;
  std::map<ItemId, threshold::HoldingPtr> epochs_;
  wire::Cursor latest_;
  std::map<std::uint64_t, const Entry*> changes_;
};

// Spaces out a chore that visits every key, so that it takes about 1% of a core however many there
// are.
class ScanPace {
 public:
  explicit ScanPace(const KeyTable& keys) : keys_(keys) {}
  // If it returns true, the scan counts as done.
  bool take_turn();

 private:
  const KeyTable& keys_;
  Instant next_{};
};

}  // namespace qhsm::node
