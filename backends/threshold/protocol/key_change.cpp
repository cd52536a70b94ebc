#include "threshold/protocol/change.hpp"
#include "threshold/protocol/proof.hpp"

namespace qhsm::threshold {
namespace {

class KeyChange final : public Change {
 public:
  KeyChange(const Occasion& occasion, const KeyRecord* parent, HoldingPtr held)
      : occasion_(occasion),
        kind_(occasion.proposal.kind),
        k_(occasion.members->k),
        parent_(parent),
        held_(std::move(held)),
        next_(parent != nullptr ? *parent : *occasion.proposal.key) {
    if (occasion.proposal.moves()) {
      scale_for_reshare(next_, numbers_of(occasion.proposal.dealers), occasion.old_members->n(),
                        *occasion.members);
    }
    if (kind_ != Ceremony::refresh) next_.commitments.assign(k_, {});
    group_ = dealing_group(next_, k_);
  }

  Deal deal(NodeId dealer, const DealerDraws& draws) override {
    const Membership& members = *occasion_.members;
    if (kind_ == Ceremony::generate) {
      const Number v =
          group_->coefficient(draws.draw("generated key", 0, group_->draw_size()).expose());
      const Bytes constant = group_->commit(v);
      Deal dealt = threshold::deal(*group_, v, constant, members, draws);
      dealt.attachment = prove(knowledge_of(constant, dealer), {curve(), v}, draws.random);
      return dealt;
    }
    const Number v = kind_ == Ceremony::refresh
                         ? Number::of(0)
                         : group_->weighted(opened(held_->secret), weight(dealer));
    return threshold::deal(*group_, v, required_constant(dealer), members, draws);
  }

  void take(NodeId dealer, const Dealing& dealing, ValueChecks& deferred) override {
    const bool generated = kind_ == Ceremony::generate;
    insist(!dealing.commitments.empty(), Check::commitment_count, dealer);
    const CheckedDealing checked = check_dealing(
        *group_, dealing, generated ? dealing.commitments.front() : required_constant(dealer), k_,
        occasion_.self, dealer, deferred);
    if (generated) {
      check_proof(knowledge_of(checked.commitments.front(), dealer), dealing.attachment);
    }

    for (unsigned m = 0; m < k_; ++m) {
      next_.commitments[m] = group_->add(next_.commitments[m], checked.commitments[m]);
    }
    sum_ = Shielded(group_->encode(plus(sum_, checked.value)).expose());
  }

  Outcome finish() override {
    if (kind_ == Ceremony::generate) next_.public_key.value = next_.commitments.front();
    check_key_record(next_);
    const Number sum = opened(sum_);
    return {next_, group_->encode(kind_ == Ceremony::refresh ? plus(held_->secret, sum) : sum)};
  }

 private:
  const PrimeGroup& curve() const { return PrimeGroup::of(next_.public_key.curve); }
  Number opened(const Shielded& share) const {
    return group_->decode_share(Unshielded(share).expose());
  }
  Number plus(const Shielded& share, const Number& value) const {
    return share.empty() ? value : group_->multiply_add(opened(share), 1, value);
  }

  ReshareWeight weight(NodeId dealer) const {
    return {numbers_of(occasion_.proposal.dealers), dealer, occasion_.old_members->n(),
            occasion_.members->n()};
  }

  Bytes required_constant(NodeId dealer) const {
    if (kind_ == Ceremony::refresh) return {};
    if (kind_ == Ceremony::import) return group_->public_constant();
    return group_->weighted_element(group_->evaluate(parent_->commitments, dealer), weight(dealer));
  }

  ProofStatement knowledge_of(ByteView constant, NodeId dealer) const {
    return {occasion_.hash, dealer, Point::decode_trusted(curve(), constant)};
  }

  const Occasion& occasion_;
  Ceremony kind_;
  unsigned k_;
  const KeyRecord* parent_;
  HoldingPtr held_;
  KeyRecord next_;
  std::unique_ptr<DealingGroup> group_;
  Shielded sum_;
};

}  // namespace

std::unique_ptr<Change> key_change(const Occasion& occasion, const KeyRecord* parent,
                                   HoldingPtr held) {
  return std::make_unique<KeyChange>(occasion, parent, std::move(held));
}

}  // namespace qhsm::threshold
