#pragma once

#include <list>

#include "threshold/node/budget.hpp"
#include "threshold/protocol/frost.hpp"
#include "threshold/wire/message.hpp"

namespace qhsm::node {

threshold::Clocks frost_clocks();

// What a node remembers for one incoming connection, and no longer. Any thread may use it.
class Session {
 public:
  struct FrostRound {
    wire::Tag tag;
    threshold::FrostNonces nonces;
    Bytes message_digest;
    Charge message_size;
  };

  // Drops the oldest if there are too many.
  void keep(FrostRound round);
  std::optional<FrostRound> take(wire::Tag tag);
  void expire(threshold::Clocks now);

  // The hash of the epoch record under which the peer has proved its epoch key.
  std::optional<wire::Digest> proven_epoch() const;
  void set_proven_epoch(const wire::Digest& epoch);

  // These are the keeper thread's.
  wire::Millis may_back_up_until = 0;
  struct SealedBackup {
    wire::Digest contents{};
    std::size_t keys = 0;
    std::vector<Bytes> parts;
  } backup;

 private:
  mutable std::mutex mutex_;
  std::list<FrostRound> rounds_;
  std::optional<wire::Digest> proven_epoch_;
};

}  // namespace qhsm::node
