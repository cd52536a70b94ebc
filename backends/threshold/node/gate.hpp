// The checks between a client and a key. Each throws Refused.
#pragma once

#include "threshold/node/call.hpp"

namespace qhsm::node {

// A key that the calling client has been granted, and that is not retired.
Key usable_key(Core& core, const Call& call, const ItemId& id);

// Charges the quotas and records the use: call it before the secret is touched. `nodes_needed` is
// the least number of nodes that must take part.
void commit_use(Core& core, const Call& call, const Key& key, Use use, unsigned nodes_needed,
                ByteView input_digest);
// What the audit log keeps of an input.
Bytes audit_digest(ByteView input);

// The same for making a key, and for the key that came of it.
void commit_creation(Core& core, const Call& call);
void record_creation(Core& core, const Call& call, const ItemId& id, const PublicKey& key);

}  // namespace qhsm::node
