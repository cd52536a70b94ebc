#include "threshold/protocol/round.hpp"

#include "threshold/protocol/driver.hpp"

namespace qhsm::threshold {

std::vector<ItemId> items_of(const Occasion& occasion) {
  if (occasion.proposal.creates()) return {occasion.hash};
  if (occasion.proposal.kind == Ceremony::set_up) return {occasion.members->committee()};
  std::vector<ItemId> ids;
  ids.reserve(occasion.proposal.parents.size());
  for (const CertifiedRecord& parent : occasion.proposal.parents) ids.push_back(parent.record.id);
  return ids;
}

Round::Round(Occasion occasion, std::vector<HoldingPtr> held)
    : occasion_(std::move(occasion)),
      held_(std::move(held)),
      items_(items_of(occasion_)),
      dealers_(occasion_.proposal.dealers),
      notes_(items_.size()) {
  const Proposal& proposal = occasion_.proposal;
  if (!proposal.moves() && proposal.kind != Ceremony::import) {
    for (const NodeId node : all_nodes(occasion_.members->n())) {
      dealers_.push_back({node, occasion_.members->identity(node)});
    }
  }
  held_.resize(items_.size());
  if (proposal.creates()) changes_.push_back(key_change(occasion_, nullptr, nullptr));
  if (proposal.kind == Ceremony::set_up) changes_.push_back(epoch_change(occasion_));
  for (std::size_t i = 0; i < proposal.parents.size(); ++i) {
    const Record& parent = proposal.parents[i].record;
    changes_.push_back(parent.is_key() ? key_change(occasion_, &parent.key(), held_[i])
                                       : epoch_change(occasion_));
  }
}

std::optional<NodeId> Round::dealer_number(const IdentityKey& holder) const {
  for (const Dealer& dealer : dealers_) {
    if (dealer.holder == holder) return dealer.number;
  }
  return std::nullopt;
}

std::vector<std::vector<Dealing>> Round::deal(NodeId dealer, const std::vector<Bytes>& notes,
                                              ByteView node_secret, Random random) {
  std::vector<Deal> deals;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    SecretBytes secret(node_secret);
    // Seeds never derive from older seeds.
    if (held_[i] && held_[i]->record.is_key()) secret.append(Unshielded(held_[i]->secret).expose());
    deals.push_back(
        changes_[i]->deal(dealer, {random, secret.expose(), occasion_.hash, items_[i]}));
    if (!notes.empty()) deals.back().attachment = notes.at(i);
  }
  commit(deals);

  std::vector<std::vector<Dealing>> by_member(occasion_.members->n());
  for (std::size_t member = 0; member < by_member.size(); ++member) {
    for (Deal& each : deals) {
      by_member[member].push_back(
          {each.commitments, std::move(each.values[member]), each.attachment});
    }
  }
  return by_member;
}

void Round::take(NodeId dealer, std::span<const Dealing> dealings) {
  insist(dealings.size() == items_.size(), Check::malformed, dealer);
  ValueChecks value_checks;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    insist(dealings[i].attachment.size() <= kMaxNoteSize, Check::malformed, dealer);
    changes_[i]->take(dealer, dealings[i], value_checks);
    if (occasion_.proposal.moves()) notes_[i].push_back(dealings[i].attachment);
  }
  value_checks.run(dealer);
  heard_.insert(dealer);
}

std::vector<HoldingPtr> Round::finish() {
  std::vector<HoldingPtr> holdings;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    auto [body, secret] = changes_[i]->finish();
    CertifiedRecord next{
        {items_[i], occasion_.proposal.version, occasion_.proposal.group, std::move(body)}};
    next.hash = hash_of(next.record);
    holdings.push_back(
        make_holding(std::move(next), occasion_.members, occasion_.self, secret.expose()));
  }
  changes_.clear();
  held_.clear();
  return holdings;
}

}  // namespace qhsm::threshold
