#pragma once

#include "threshold/node/custody.hpp"
#include "threshold/node/key_facts.hpp"
#include "threshold/node/router.hpp"

namespace qhsm::node {

// What becomes of a key once it is made: kept, described, retired, brought back or erased. For the
// keeper thread only.
class KeyLife {
 public:
  // Before the keys are loaded.
  KeyLife(Core& core, Router& router);
  void attach(Custody& custody) { custody_ = &custody; }

  // A purge or an unretire that has been checked.
  void obey(const wire::Order& order);
  void learn(std::span<const wire::KeyFacts> told, const IdentityKey& peer);

  // For a reshare or a backup. What is inherited waits for its key, whose owner has to be known.
  Bytes bequest(const ItemId& id) const;
  void inherit(const ItemId& id, std::span<const Bytes> bequests);
  // The custody calls these after it has put a key in the table, and to take one out.
  void arrived(const ItemId& id);
  void departed(const ItemId& id);

  // A session key that has gone unused on this node for as long as the group file allows. Any
  // thread may ask.
  bool is_idle(const Key& key, Millis last_used) const;
  void erase(std::span<const ItemId> ids, std::string_view why);

 private:
  struct Update {
    Key key;
    std::vector<std::string> actions;
  };

  void note(const CallPtr& call, wire::KeyNote& note);
  // These two give the key as it would be with `told`, and change nothing about it yet.
  Update merged(Key key, const wire::KeyFacts& told, OrderAge accepted = OrderAge::in_force) const;
  Update heard(Key key, const wire::KeyFacts& told, const IdentityKey& peer);
  void commit(std::vector<Update> updates, const std::string& source);
  // Puts the key's facts in force now, and on disk with the next write.
  void set_lazily(const Key& key);
  // Erases the keys and forgets the tombstones whose time has come.
  void tidy();

  Core& core_;
  Custody* custody_ = nullptr;
  std::map<ItemId, std::vector<Bytes>> inherited_;
  // The hash of the lapsed order that each fellow member says it has obeyed.
  std::map<std::pair<ItemId, wire::Action>, std::map<IdentityKey, Digest>> witnesses_;
  Instant next_use_saving_ = Clock::now() + 10min;
};

}  // namespace qhsm::node
