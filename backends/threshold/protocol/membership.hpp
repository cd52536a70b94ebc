// Who takes part: what the protocols need to know of a group file.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "crypto/keys.hpp"

namespace qhsm::threshold {

inline constexpr unsigned kMaxNodes = 16;
inline constexpr unsigned kMaxEcdsaThreshold = 5;

using Digest = std::array<std::uint8_t, 64>;       // SHA-512.
using IdentityKey = std::array<std::uint8_t, 32>;  // An Ed25519 public key.
using Signature = std::array<std::uint8_t, 64>;
using NodeId = unsigned;              // From 1 to n, within one membership.
using NodeSet = std::vector<NodeId>;  // Ascending.
using Millis = std::uint64_t;
// A key's id is the hash of the proposal that made it; an epoch record's is Membership::committee.
using ItemId = Digest;

struct Membership {
  Digest hash{};  // Of the group file.
  std::uint64_t generation = 0;
  // The first generation of the unbroken run that has had these nodes, in this order, and this k.
  std::uint64_t since = 0;
  unsigned k = 0;
  std::vector<IdentityKey> nodes;

  unsigned n() const { return static_cast<unsigned>(nodes.size()); }
  const IdentityKey& identity(NodeId node) const { return nodes.at(node - 1); }
  std::optional<NodeId> number_of(const IdentityKey& identity) const;
  // The same for all generations of a run. Keys move between committees only by a reshare.
  ItemId committee() const;
  bool can_do_ecdsa() const { return k <= kMaxEcdsaThreshold && n() >= 2 * k - 1; }
};
using MembershipPtr = std::shared_ptr<const Membership>;

// Throws Abort unless 2 <= k <= n <= 16 and the identities differ.
void check_membership(const Membership& members);
// Throws Abort unless `set` is `size` members in ascending order.
void check_node_set(const NodeSet& set, unsigned size, const Membership& members);
// All the sets of `size` taken from `from`, in lexicographic order.
std::vector<NodeSet> subsets(const NodeSet& from, unsigned size);
NodeSet all_nodes(unsigned n);

NodeSet nodes_of(const auto& by_node) {
  NodeSet set;
  for (const auto& entry : by_node) set.push_back(entry.first);
  return set;
}

// Fixed when a key is made.
struct Uses {
  bool sign = false;
  bool decrypt = false;
  bool agree = false;
  bool temporary = false;  // Made as a session object, so its client may have it erased.

  bool operator==(const Uses&) const = default;
};

// Whether this shape can hold such a key for all these uses. Curve::none asks about any curve.
bool offers(const Membership& members, KeyType type, Curve curve, const Uses& uses);

}  // namespace qhsm::threshold
