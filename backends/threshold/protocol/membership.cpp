#include "threshold/protocol/membership.hpp"

#include <numeric>

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {

std::optional<NodeId> Membership::number_of(const IdentityKey& identity) const {
  const auto found = std::ranges::find(nodes, identity);
  if (found == nodes.end()) return std::nullopt;
  return static_cast<NodeId>(found - nodes.begin()) + 1;
}

ItemId Membership::committee() const {
  CborWriter input = labelled("qhsm committee", 3);
  write_byte_strings(input.uint(since).uint(k), nodes);
  return sha512(input.view());
}

void check_membership(const Membership& members) {
  insist(members.k >= 2 && members.k <= members.n() && members.n() <= kMaxNodes &&
             members.since <= members.generation,
         Check::membership);
  for (const IdentityKey& node : members.nodes) {
    insist(std::ranges::count(members.nodes, node) == 1, Check::membership);
  }
}

void check_node_set(const NodeSet& set, unsigned size, const Membership& members) {
  insist(set.size() == size, Check::node_set);
  NodeId previous = 0;
  for (const NodeId node : set) {
    insist(node > previous && node <= members.n(), Check::node_set);
    previous = node;
  }
}

std::vector<NodeSet> subsets(const NodeSet& from, unsigned size) {
  if (size > from.size()) return {};
  std::vector<char> chosen(from.size());
  std::fill_n(chosen.begin(), size, 1);
  std::vector<NodeSet> sets;
  do {
    NodeSet& set = sets.emplace_back();
    for (std::size_t i = 0; i < from.size(); ++i) {
      if (chosen[i] != 0) set.push_back(from[i]);
    }
  } while (std::prev_permutation(chosen.begin(), chosen.end()));
  return sets;
}

NodeSet all_nodes(unsigned n) {
  NodeSet set(n);
  std::iota(set.begin(), set.end(), 1U);
  return set;
}

bool offers(const Membership& members, KeyType type, Curve curve, const Uses& uses) {
  switch (type) {
    case KeyType::rsa:
      return curve == Curve::none && !uses.agree;
    case KeyType::ec:
      return (curve == Curve::none || curve == Curve::p256 || curve == Curve::p384) &&
             !uses.decrypt && (!uses.sign || members.can_do_ecdsa());
    case KeyType::edwards:
      return (curve == Curve::none || curve == Curve::ed25519) && !uses.decrypt && !uses.agree;
    default:
      return false;
  }
}

}  // namespace qhsm::threshold
