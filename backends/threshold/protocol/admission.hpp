// The rules by which a node joins a proposal.
#pragma once

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"
#include "threshold/protocol/round.hpp"

namespace qhsm::threshold {

inline constexpr Millis kMaxClockLead = Millis{5} * 60 * 1000;

// Throws Abort unless a group of this shape can use the key for all that it was made for.
void check_usable(const KeyRecord& key, const Membership& members);

struct JoinContext {
  const Ledger& ledger;
  Driver& driver;
  Millis epoch;
  Moment now;
};

// The round to run, or why not. `from` is the node that sent the proposal, or for a new key the
// client. The caller has caught up with its parents. Nothing is changed.
std::variant<std::unique_ptr<Round>, Objection> admit(Proposal proposal, const Digest& hash,
                                                      const IdentityKey& from,
                                                      const JoinContext& context);

}  // namespace qhsm::threshold
