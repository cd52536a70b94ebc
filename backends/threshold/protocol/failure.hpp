// From a failed check to an Objection, which peers are sent, and a Failure, which operators read.
#pragma once

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"

namespace qhsm::threshold {

// A check that another node's message failed, or with no `node` one that cannot be laid on any.
struct PeerFault : Abort {
  PeerFault(Check check, const std::optional<IdentityKey>& at_fault)
      : Abort(check), node(at_fault) {}
  std::optional<IdentityKey> node;
};

// Runs `action`, and returns the check that it failed, if any.
std::optional<Objection> objection_from(const std::function<void()>& action);

// `source` is the node that objected. It is the culprit if it accuses no other.
Failure failure_of(const Ledger& ledger, const Objection& objection,
                   const std::optional<IdentityKey>& source = {});

// Whether the check fails among honest nodes that act at the same moment, so that the next attempt
// will mend it.
bool is_race(Check check);

}  // namespace qhsm::threshold
