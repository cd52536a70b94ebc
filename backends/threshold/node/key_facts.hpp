// The rules by which signed statements about a key add up. Their order does not matter, so nodes
// that have heard the same ones agree.
#pragma once

#include "threshold/node/key_table.hpp"

namespace qhsm::node {

// An order lapses when it expires or its signers are no longer admins. A lapsed one may never have
// been delivered, so it counts only on the word of enough nodes.
enum class OrderAge : std::uint8_t { in_force, lapsed_too };

// Takes those of `told` that are valid for `key`, which is held, and newer than what `facts` has.
// Returns what they did, such as "keep", for the audit log; nothing if `facts` is unchanged.
std::vector<std::string> merge_facts(wire::KeyFacts& facts, const wire::KeyFacts& told,
                                     const Key& key, const wire::History& history, Millis now,
                                     OrderAge accepted = OrderAge::in_force);

// An admin has purged it, or its client has destroyed a session key that was never kept.
bool must_be_erased(const Key& key);

}  // namespace qhsm::node
