// Feldman's verifiable dealing: the one step behind import, generation, refresh and reshare.
#pragma once

#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

// The random values of one dealer, for one item of one proposal.
struct DealerDraws {
  Random random = nullptr;
  ByteView secret;  // Keys the hedge.
  Digest proposal{};
  ItemId item{};

  SecretBytes draw(std::string_view operation, std::size_t index, std::size_t size) const;
};

// What one node gets from one dealer for one item.
struct Dealing {
  std::vector<Bytes> commitments;  // In a refresh, without C_0.
  SecretBytes value;
  Bytes attachment;  // In a generation, the proof; in a reshare, the driver's note.
};

// What one dealer has for all nodes, for one item.
struct Deal {
  std::vector<Bytes> commitments;
  std::vector<CommitJob> uncommitted;  // Values whose commitments have yet to be added to those.
  std::vector<SecretBytes> values;     // For nodes 1 to n.
  Bytes attachment;
};

// Deals `v`. The caller knows C_0, and passes the identity to leave it out.
Deal deal(const DealingGroup& group, const Number& v, const Bytes& constant,
          const Membership& members, const DealerDraws& draws);
// Adds the missing commitments, which costs less for many deals together.
void commit(std::span<Deal> deals);

// The costly check, [f(i)] = sum of i^m C_m, gathered for all the items of one dealer's message.
class ValueChecks {
 public:
  void add(const DealingGroup& group, const Number& value, Bytes expected);
  // Throws Abort, naming the dealer.
  void run(NodeId dealer) const;

 private:
  std::vector<CommitJob> jobs_;
  std::vector<Bytes> expected_;
};

struct CheckedDealing {
  std::vector<Bytes> commitments;  // All k.
  Number value;
};
// The checks of node `self`. `constant` is what C_0 must be; the identity if it is not sent.
// Throws Abort, naming the dealer. The result counts only once `deferred` has been run.
CheckedDealing check_dealing(const DealingGroup& group, const Dealing& dealing,
                             const Bytes& constant, unsigned k, NodeId self, NodeId dealer,
                             ValueChecks& deferred);

}  // namespace qhsm::threshold
