#include "threshold/protocol/admission.hpp"

#include <algorithm>

namespace qhsm::threshold {
namespace {

constexpr std::ptrdiff_t kMaxOrderedUncertified = 64;
constexpr std::ptrdiff_t kMaxUnfinishedKeys = 256;  // For each client.

const Dealer* dealer_held_by(const Proposal& proposal, const IdentityKey& node) {
  const auto found = std::ranges::find(proposal.dealers, node, &Dealer::holder);
  return found == proposal.dealers.end() ? nullptr : &*found;
}

Occasion occasion_of(Proposal proposal, const Digest& hash, const JoinContext& context) {
  MembershipPtr members = context.ledger.membership(proposal.group);
  insist(members != nullptr, Check::unknown_group);
  insist(members == context.ledger.newest(), Check::superseded);
  insist(proposal.version.generation == members->generation, Check::malformed);
  insist(proposal.version.time <= context.now.wall + kMaxClockLead, Check::future_version);
  const NodeId self = members->number_of(context.ledger.identity()).value_or(0);
  return {std::move(proposal), hash, std::move(members), nullptr, self};
}

void check_authority(const Occasion& occasion, const IdentityKey& from,
                     const JoinContext& context) {
  const Proposal& proposal = occasion.proposal;
  const auto takes_part = [&](const IdentityKey& node) {
    return occasion.members->number_of(node) || dealer_held_by(proposal, node) != nullptr;
  };
  insist(takes_part(context.ledger.identity()), Check::not_a_party);
  if (proposal.creates()) {
    insist(proposal.key->owner == from, Check::not_authorised);
    return;
  }
  insist(takes_part(from), Check::not_a_party);
  if (proposal.moves() || !proposal.order.empty()) {
    const Ceremony kind = proposal.moves() ? proposal.kind : Ceremony::refresh;
    insist(!proposal.order.empty() &&
               context.driver.authorises(proposal.order, kind, *occasion.members),
           Check::not_authorised);
  }
}

void check_new_key(const Occasion& occasion, const Ledger& ledger) {
  const KeyRecord& key = *occasion.proposal.key;
  insist(std::ranges::count(ledger.unfinished(), key.owner,
                            [](const auto& entry) { return entry.second; }) < kMaxUnfinishedKeys,
         Check::uncertified_limit);
  check_usable(key, *occasion.members);
  KeyRecord scaled = key;
  scale_for_import(scaled, occasion.members->n());
  insist(scaled.scale == key.scale && scaled.coefficient_bits == key.coefficient_bits,
         Check::malformed);
}

// Returns the parents' membership.
MembershipPtr check_move(const Occasion& occasion, const Ledger& ledger) {
  const Proposal& proposal = occasion.proposal;
  verify(proposal.parents, [&](const Digest& group) { return ledger.membership(group); });
  MembershipPtr old = ledger.membership(proposal.parents.front().record.group);
  for (const CertifiedRecord& parent : proposal.parents) {
    insist(ledger.membership(parent.record.group)->since == old->since, Check::malformed);
    insist(parent.record.version < proposal.version, Check::old_version);
    check_usable(parent.record.key(), *occasion.members);
    const LedgerItem* item = ledger.find(parent.record.id);
    if (const Holding* held = item == nullptr ? nullptr : item->any()) {
      insist(held->record.key().public_key == parent.record.key().public_key, Check::key_changed);
    }
  }

  check_node_set(numbers_of(proposal.dealers), old->k, *old);
  for (const Dealer& dealer : proposal.dealers) {
    const bool entitled = proposal.kind == Ceremony::reshare
                              ? dealer.holder == old->identity(dealer.number)
                              : occasion.members->number_of(dealer.holder).has_value();
    insist(entitled && dealer_held_by(proposal, dealer.holder) == &dealer, Check::not_a_party);
  }
  insist(proposal.kind == Ceremony::restore || old->since != occasion.members->since,
         Check::not_due);
  return old;
}

// This node's shares of the parents, if it is to deal from them; null where it has none.
std::vector<HoldingPtr> shares_to_deal(const Proposal& proposal, const Ledger& ledger) {
  const Dealer* dealer = dealer_held_by(proposal, ledger.identity());
  std::vector<HoldingPtr> held;
  if (proposal.moves() && dealer == nullptr) return held;
  for (const CertifiedRecord& parent : proposal.parents) {
    HoldingPtr& share = held.emplace_back(ledger.parent_for(proposal.kind, parent.record.id));
    // A stand-in may have loaded another node's backup than the proposal says.
    if (proposal.kind == Ceremony::restore && share && share->self != dealer->number) share.reset();
  }
  return held;
}

std::optional<Check> parent_problem(const Occasion& occasion, const CertifiedRecord& parent,
                                    const HoldingPtr& held, const JoinContext& context) {
  if (!held) return Check::unknown_item;
  if (held->hash != parent.hash) {
    return held->record.version < parent.record.version ? Check::rolled_back : Check::parent;
  }
  if (occasion.proposal.kind != Ceremony::refresh) return std::nullopt;
  if (context.ledger.is_superseded(*held)) return Check::superseded;
  // Only admins may force a refresh. The margin is for nodes that switched at different times.
  const Steady age = context.now.steady - context.ledger.find(parent.record.id)->born;
  if (occasion.proposal.order.empty() && age < static_cast<Steady>(context.epoch / 4)) {
    return Check::not_due;
  }
  return std::nullopt;
}

// A node that has seen an order could use it over and over, so even orders have a limit. Each new
// group file starts the count afresh.
bool is_full(const LedgerItem& item, const Proposal& proposal) {
  if (proposal.order.empty()) return item.alarmed();
  return std::ranges::count(item.uncertified, proposal.version.generation,
                            [](const HoldingPtr& held) {
                              return held->record.version.generation;
                            }) >= kMaxOrderedUncertified;
}

std::optional<Objection> object_to_items(const Occasion& occasion,
                                         const std::vector<HoldingPtr>& held,
                                         const JoinContext& context) {
  const Proposal& proposal = occasion.proposal;
  const std::vector<ItemId> ids = items_of(occasion);
  std::optional<Objection> objection;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const LedgerItem* item = context.ledger.find(ids[i]);
    const Version joined =
        proposal.creates() && item == nullptr ? Version{} : context.ledger.highest_joined(ids[i]);
    std::optional<Check> problem;
    if (!held.empty()) problem = parent_problem(occasion, proposal.parents[i], held[i], context);
    if (proposal.kind == Ceremony::set_up && context.ledger.epoch()) problem = Check::parent;
    if (!problem && item != nullptr && is_full(*item, proposal)) {
      problem = Check::uncertified_limit;
    }
    if (!problem && proposal.version <= joined) problem = Check::old_version;
    if (!problem) continue;

    if (!objection) objection = Objection{*problem};
    objection->joined = std::max(objection->joined, joined);
    // Catching up, or a higher version, mends these two; the rest should not hold up other items.
    if (problem != Check::parent && problem != Check::old_version) {
      objection->items.push_back(ids[i]);
    }
  }
  return objection;
}

}  // namespace

void check_usable(const KeyRecord& key, const Membership& members) {
  insist(offers(members, key.public_key.type, key.public_key.curve, key.uses),
         Check::unusable_shape);
}

std::variant<std::unique_ptr<Round>, Objection> admit(Proposal proposal, const Digest& hash,
                                                      const IdentityKey& from,
                                                      const JoinContext& context) {
  try {
    Occasion occasion = occasion_of(std::move(proposal), hash, context);
    check_authority(occasion, from, context);
    if (occasion.proposal.creates()) check_new_key(occasion, context.ledger);
    if (occasion.proposal.moves()) occasion.old_members = check_move(occasion, context.ledger);
    // Dealings need the epoch keys, and an ECDSA key needs its seeds from the moment it arrives.
    if (occasion.self != 0 && occasion.proposal.kind != Ceremony::set_up) {
      insist(context.ledger.epoch() != nullptr, Check::not_set_up);
    }

    std::vector<HoldingPtr> held = shares_to_deal(occasion.proposal, context.ledger);
    if (auto objection = object_to_items(occasion, held, context)) return *objection;
    return std::make_unique<Round>(std::move(occasion), std::move(held));
  } catch (const Abort& abort) {
    return Objection{abort.check()};
  }
}

}  // namespace qhsm::threshold
