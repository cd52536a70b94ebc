// Reading the ledger for the node's periodic chores, and for its status.
#pragma once

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"

namespace qhsm::threshold {

// Whom to ask about the items for which a certificate may exist that this node has missed: those
// with uncertified versions, and keys under a superseded committee.
std::vector<std::pair<IdentityKey, AskMessage>> open_questions(const Ledger& ledger);
RecordsMessage answer(const Ledger& ledger, const AskMessage& question);

// The epoch records of superseded committees under which no key is left. Their seeds, with one old
// signature, are as good as shares.
std::vector<ItemId> spent_epochs(const Ledger& ledger);

// Failed imports of keys that their owner has since imported again. These are shares of a live key
// that no refresh would ever replace.
std::vector<ItemId> repeated_imports(const Ledger& ledger, Steady now);

MemberStatus status_of(const Ledger& ledger, Steady now);

}  // namespace qhsm::threshold
