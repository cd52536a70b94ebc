// One node's arithmetic for one item of a ceremony: what it deals, how it checks what it is dealt,
// and the record and secret that come of it. Secrets are shielded between the steps.
#pragma once

#include "threshold/protocol/dealing.hpp"
#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/proposal.hpp"

namespace qhsm::threshold {

// A proposal as one node sees it.
struct Occasion {
  Proposal proposal;
  Digest hash{};
  MembershipPtr members;
  MembershipPtr old_members;  // In a reshare or restore, of the parents.
  NodeId self = 0;            // Zero for a dealer that is not a member.
};

class Change {
 public:
  virtual ~Change() = default;

  virtual Deal deal(NodeId dealer, const DealerDraws& draws) = 0;
  // Once for each dealer; in an import the dealer is 0. Throws Abort.
  virtual void take(NodeId dealer, const Dealing& dealing, ValueChecks& deferred) = 0;

  struct Outcome {
    std::variant<KeyRecord, EpochRecord> body;
    SecretBytes secret;
  };
  virtual Outcome finish() = 0;
};

// `occasion` and `parent` must outlive the result. `parent` is null for a new key, and `held` for a
// node that deals nothing from an old share.
std::unique_ptr<Change> key_change(const Occasion& occasion, const KeyRecord* parent,
                                   HoldingPtr held);
std::unique_ptr<Change> epoch_change(const Occasion& occasion);

}  // namespace qhsm::threshold
