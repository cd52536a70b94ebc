// Epoch keys and ECDSA seeds. A node's epoch secret is the seed of its epoch key, then one ECDSA
// seed for each set of k nodes that it is in, in lexicographic order.
#pragma once

#include "threshold/protocol/holding.hpp"

namespace qhsm::threshold {

inline constexpr std::size_t kSeedSize = 32;
inline constexpr std::size_t kMaxSeedSets = 4368;  // 16 choose 5.

// The sets that have a seed: none if the shape cannot do ECDSA.
std::vector<NodeSet> seed_sets(const Membership& members);
std::size_t seed_set_count(const Membership& members);
std::size_t epoch_secret_size(const Membership& members);
// Where the seed of `holders` starts in the epoch secret of `self`, who is one of them.
std::size_t seed_offset(const NodeSet& holders, NodeId self, unsigned n);

Digest seed_hash(ByteView seed);
IdentityKey epoch_public_key(ByteView seed);

// Proves to the other end of a connection that this node has the current epoch key. `binding` is
// the connection's TLS exporter value.
Signature prove_epoch(const Holding& epoch, ByteView binding);
bool epoch_proven(const Record& epoch, NodeId node, ByteView binding, const Signature& proof);

}  // namespace qhsm::threshold
