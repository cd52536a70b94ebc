#include "threshold/protocol/dealing.hpp"

namespace qhsm::threshold {

SecretBytes DealerDraws::draw(std::string_view operation, std::size_t index,
                              std::size_t size) const {
  SecretBytes drawn(size);
  random(operation, secret, {proposal, item, CborWriter().uint(index).view()},
         drawn.expose_for_write());
  return drawn;
}

std::vector<Dealing> deal(const DealingGroup& group, const Number& v, const Bytes& constant,
                          const Membership& members, const DealerDraws& draws) {
  std::vector<Number> polynomial{v};
  std::vector<Bytes> commitments;
  if (!constant.empty()) commitments.push_back(constant);
  for (unsigned m = 1; m < members.k; ++m) {
    polynomial.push_back(
        group.coefficient(draws.draw("dealing coefficient", m, group.draw_size()).expose()));
    commitments.push_back(group.commit(polynomial.back()));
  }

  std::vector<Dealing> dealings;
  for (const NodeId i : all_nodes(members.n())) {
    Number value = polynomial.back();
    for (unsigned m = members.k - 1; m-- > 0;) value = group.multiply_add(value, i, polynomial[m]);
    dealings.push_back({commitments, group.encode(value)});
  }
  return dealings;
}

CheckedDealing check_dealing(const DealingGroup& group, const Dealing& dealing,
                             const Bytes& constant, unsigned k, NodeId self, NodeId dealer) {
  CheckedDealing checked{dealing.commitments};
  if (constant.empty()) checked.commitments.insert(checked.commitments.begin(), Bytes{});
  insist(checked.commitments.size() == k, Check::commitment_count, dealer);
  for (const Bytes& commitment : dealing.commitments) group.check_element(commitment, dealer);
  insist(checked.commitments.front() == constant, Check::constant_term, dealer);
  checked.value = group.decode_dealt(dealing.value.expose(), dealer);
  insist(group.commit(checked.value) == group.evaluate(checked.commitments, self), Check::value,
         dealer);
  return checked;
}

}  // namespace qhsm::threshold
