// Between nodes. Each node sends over connections that it has made itself: one with identity keys
// alone, and a new one for each epoch record.
#pragma once

#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/order.hpp"

namespace qhsm::wire {

// The first message on an epoch's connection. A node that serves a newer record refuses it as
// stale; one that serves an older record catches up first.
struct ProveEpoch {
  static constexpr Kind kKind = Kind::prove_epoch;
  using Reply = Signature;
  threshold::CertifiedRecord epoch;
  Signature proof{};

  static auto fields(auto& m) { return std::tie(m.epoch, m.proof); }
};

// For Member::receive. It has no reply.
struct CeremonyMessage {
  static constexpr Kind kKind = Kind::ceremony;
  SecretBytes content;

  static auto fields(auto& m) { return std::tie(m.content); }
};

// For EcdsaSigner::receive. It has no reply.
struct SignerRound {
  static constexpr Kind kKind = Kind::signer_round;
  Bytes content;

  static auto fields(auto& m) { return std::tie(m.content); }
};

// All that has been said about one key. Each part is signed, so it may come from anyone.
struct KeyFacts {
  ItemId key{};
  std::optional<KeyNote> kept;
  std::optional<KeyNote> described;
  std::optional<KeyNote> destroyed;
  std::optional<Order> unretired;
  std::optional<Order> purged;

  static auto fields(auto& m) {
    return std::tie(m.key, m.kept, m.described, m.destroyed, m.unretired, m.purged);
  }
};

// A place in one run of a node's list of changes.
struct Cursor {
  std::uint64_t run = 0;
  std::uint64_t change = 0;

  static auto fields(auto& m) { return std::tie(m.run, m.change); }
};

struct News {
  std::vector<GroupFile> files;
  std::vector<KeyFacts> facts;
  Cursor next;
  std::vector<ItemId> unused;  // Those of Gossip::idle_keys that this node has no use for either.

  static auto fields(auto& m) { return std::tie(m.files, m.facts, m.next, m.unused); }
};

// Asks for what this node may have missed.
struct Gossip {
  static constexpr Kind kKind = Kind::gossip;
  using Reply = News;
  std::uint64_t generation = 0;
  Cursor since;
  std::vector<ItemId> idle_keys;  // Session keys that seem to have lost their client.

  static auto fields(auto& m) { return std::tie(m.generation, m.since, m.idle_keys); }
};

}  // namespace qhsm::wire
