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

struct MemberStatus {
  std::size_t keys = 0;
  std::size_t keys_to_reshare = 0;  // Under a superseded committee.
  std::size_t uncertified = 0;      // Versions that are signed and still wait for a certificate.
  std::optional<Version> oldest;    // Of the keys and the current epoch record.
  bool set_up = false;              // The newest committee has its epoch record.
  std::vector<ItemId> alarms;       // Items with 8 uncertified versions.
  bool rolled_back = false;         // It has seen a certificate for a version that it has lost.
  std::uint64_t switches = 0;       // Since the start: certificates acted on, and attempts failed.
  std::uint64_t failures = 0;
  // Keys whose making failed over a minute ago. Their shares are never refreshed: purge them.
  std::vector<ItemId> unfinished;
};
MemberStatus status_of(const Ledger& ledger, Steady now);

}  // namespace qhsm::threshold
