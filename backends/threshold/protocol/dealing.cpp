#include "threshold/protocol/dealing.hpp"

#include <algorithm>

namespace qhsm::threshold {

SecretBytes DealerDraws::draw(std::string_view operation, std::size_t index,
                              std::size_t size) const {
  SecretBytes drawn(size);
  random(operation, secret, {proposal, item, CborWriter().uint(index).view()},
         drawn.expose_for_write());
  return drawn;
}

Deal deal(const DealingGroup& group, const Number& v, const Bytes& constant,
          const Membership& members, const DealerDraws& draws) {
  Deal dealt;
  if (!constant.empty()) dealt.commitments.push_back(constant);
  std::vector<Number> polynomial{v};
  for (unsigned m = 1; m < members.k; ++m) {
    polynomial.push_back(
        group.coefficient(draws.draw("dealing coefficient", m, group.draw_size()).expose()));
    dealt.uncommitted.push_back({&group, polynomial.back()});
  }
  for (const NodeId i : all_nodes(members.n())) {
    Number value = polynomial.back();
    for (unsigned m = members.k - 1; m-- > 0;) value = group.multiply_add(value, i, polynomial[m]);
    dealt.values.push_back(group.encode(value));
  }
  return dealt;
}

void commit(std::span<Deal> deals) {
  std::vector<CommitJob> jobs;
  for (const Deal& each : deals) std::ranges::copy(each.uncommitted, std::back_inserter(jobs));
  const std::vector<Bytes> commitments = commit_together(jobs);
  auto next = commitments.begin();
  for (Deal& each : deals) {
    for (; !each.uncommitted.empty(); each.uncommitted.pop_back()) {
      each.commitments.push_back(*next++);
    }
  }
}

void ValueChecks::add(const DealingGroup& group, const Number& value, Bytes expected) {
  jobs_.push_back({&group, value});
  expected_.push_back(std::move(expected));
}

void ValueChecks::run(NodeId dealer) const {
  insist(commit_together(jobs_) == expected_, Check::value, dealer);
}

CheckedDealing check_dealing(const DealingGroup& group, const Dealing& dealing,
                             const Bytes& constant, unsigned k, NodeId self, NodeId dealer,
                             ValueChecks& deferred) {
  CheckedDealing checked{dealing.commitments};
  if (constant.empty()) checked.commitments.insert(checked.commitments.begin(), Bytes{});
  insist(checked.commitments.size() == k, Check::commitment_count, dealer);
  for (const Bytes& commitment : dealing.commitments) group.check_element(commitment, dealer);
  insist(checked.commitments.front() == constant, Check::constant_term, dealer);
  checked.value = group.decode_dealt(dealing.value.expose(), dealer);
  deferred.add(group, checked.value, group.evaluate(checked.commitments, self));
  return checked;
}

}  // namespace qhsm::threshold
