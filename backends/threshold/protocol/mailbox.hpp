// What a node remembers of proposals that are not running: messages that have come before theirs,
// and how recent ones ended. Both are bounded.
#pragma once

#include <deque>

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"

namespace qhsm::threshold {

class Mailbox {
 public:
  struct Early {
    IdentityKey from{};
    Digest proposal{};
    std::optional<Digest> epoch;
    Shielded message;
    Steady arrived = 0;
  };
  // A sender past its share of the space loses its own oldest messages.
  void keep(Early early);
  std::vector<Early> take(const Digest& proposal);
  void expire(Steady now);

  // `objection` is empty if it succeeded.
  void note_end(const Digest& proposal, const std::optional<Objection>& objection);
  bool has_ended(const Digest& proposal) const { return ended_.contains(proposal); }
  // Of one that has ended.
  const std::optional<Objection>& objection_to(const Digest& proposal) const {
    return ended_.at(proposal);
  }

 private:
  std::map<IdentityKey, std::deque<Early>> early_;
  std::map<Digest, std::optional<Objection>> ended_;
  std::deque<Digest> end_order_;
};

}  // namespace qhsm::threshold
