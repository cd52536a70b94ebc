#include "threshold/protocol/agenda.hpp"

#include <algorithm>

#include "threshold/protocol/admission.hpp"
#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/failure.hpp"

namespace qhsm::threshold {
namespace {

constexpr Steady kFirstBackOff = 50;
constexpr Steady kLongestBackOff = 2000;
constexpr Steady kScanInterval = 1000;

// Another dealer would be no better, and might be dead.
bool passes_by_itself(Check check) {
  return is_race(check) || check == Check::busy || check == Check::unknown_group;
}

}  // namespace

// So that a key that cannot move is found before any has.
void Agenda::check_movable(const Job& job) const {
  const Membership& members = *ledger_.newest();
  for (const HoldingPtr& parent : job.backlog.parents()) {
    const Membership& old = *parent->members;
    KeyRecord key = parent->record.key();
    check_usable(key, members);
    const NodeSet dealers = numbers_of(dealers_for(job, old));
    check_node_set(dealers, old.k, old);
    scale_for_reshare(key, dealers, old.n(), members);
  }
}

void Agenda::add(const AdminJob& asked, Moment now) {
  const auto objection = objection_from([&] {
    insist(ledger_.newest() != nullptr, Check::unknown_group);
    insist(asked.kind == Ceremony::reshare || number(), Check::not_a_party);
    Job job{asked, Backlog(ledger_, asked.kind, [](const ItemId&) { return true; }), now.steady};
    if (job.kind != Ceremony::refresh) check_movable(job);
    jobs_.push_back(std::move(job));
  });
  if (objection) return driver_.finished(asked.ticket, failure_of(ledger_, *objection), nullptr);
  set_aside_.clear();
  retry_at_ = 0;
}

void Agenda::review(Moment now, const std::function<std::optional<Failure>()>& delay) {
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    if (job->backlog.drop_done()) {
      job->progressed = now.steady;
      job->last_failure.reset();
    }
    std::optional<Failure> failure;
    if (job->backlog.size() > 0 || awaits_set_up()) {
      if (now.steady - job->progressed < static_cast<Steady>(job->patience)) {
        ++job;
        continue;
      }
      failure = job->last_failure ? job->last_failure : delay();
      if (!failure) failure = failure_of(ledger_, {Check::timeout});
    }
    driver_.finished(job->ticket, failure, nullptr);
    job = jobs_.erase(job);
  }
}

std::vector<CertifiedRecord> Agenda::next_batch(Backlog& backlog, Moment now,
                                                const Activity& activity) {
  return backlog.next_batch(settings_.batch, [&](const ItemId& id) {
    const auto aside = set_aside_.find(id);
    return !activity.changing.contains(id) &&
           (aside == set_aside_.end() || aside->second <= now.steady);
  });
}

std::vector<Dealer> Agenda::dealers_for(const Job& job, const Membership& old) const {
  std::vector<Dealer> dealers;
  for (const NodeId number : all_nodes(old.n())) {
    const auto stand_in =
        std::ranges::find(job.stand_ins, old.identity(number), &StandIn::old_node);
    if (job.kind == Ceremony::reshare) {
      dealers.push_back({number, old.identity(number)});
    } else if (stand_in != job.stand_ins.end()) {
      dealers.push_back({number, stand_in->new_node});
    }
  }
  // Nodes that stay in the group have to be up anyway; one that leaves may be dead.
  std::ranges::stable_sort(dealers, {}, [&](const Dealer& dealer) {
    const auto blame = blame_.find(dealer.holder);
    return std::tuple(dealer.holder != settings_.identity,
                      blame == blame_.end() ? 0 : blame->second,
                      !ledger_.newest()->number_of(dealer.holder));
  });
  dealers.resize(std::min<std::size_t>(dealers.size(), old.k));
  std::ranges::sort(dealers, {}, &Dealer::number);
  return dealers;
}

std::optional<Proposal> Agenda::next_ordered(Job& job, Moment now, const Activity& activity) {
  if (job.kind == Ceremony::refresh && !ledger_.epoch()) {
    if (activity.refreshing) return std::nullopt;
    return Proposal{.kind = Ceremony::set_up, .order = job.order};
  }
  const std::size_t waiting = job.backlog.size();
  Proposal proposal{
      .kind = job.kind, .parents = next_batch(job.backlog, now, activity), .order = job.order};
  if (job.backlog.size() < waiting) job.progressed = now.steady;
  if (proposal.parents.empty()) return std::nullopt;
  if (proposal.moves()) {
    proposal.dealers = dealers_for(job, *ledger_.membership(proposal.parents.front().record.group));
  }
  return proposal;
}

Steady Agenda::stagger() const {
  return std::clamp<Steady>(static_cast<Steady>(settings_.epoch) / 4, 500, 2000);
}

// Nodes take turns, so that as a rule only the first has to propose.
Steady Agenda::turn() const { return stagger() * (*number() - 1); }

void Agenda::start_sweep(Moment now) {
  const auto epoch = static_cast<Steady>(settings_.epoch);
  std::erase_if(set_aside_, [&](const auto& entry) { return entry.second <= now.steady; });
  const auto eligible = [&](const ItemId& id, const LedgerItem& item) {
    return item.current && !ledger_.is_superseded(*item.current) && !item.alarmed() && !item.lost &&
           !set_aside_.contains(id);
  };
  Steady oldest = now.steady;
  for (const auto& [id, item] : ledger_.items()) {
    if (eligible(id, item)) oldest = std::min(oldest, item.born);
  }
  const Steady due = oldest + epoch + turn();
  if (now.steady < due) {
    scan_at_ = std::min(due, now.steady + kScanInterval);
    return;
  }
  // Taking along all that are half an epoch old keeps the batches few.
  sweep_.emplace(ledger_, Ceremony::refresh, [&](const ItemId& id) {
    const LedgerItem& item = *ledger_.find(id);
    return eligible(id, item) && now.steady - item.born >= epoch / 2;
  });
}

std::optional<Proposal> Agenda::next_due(Moment now, const Activity& activity) {
  if (!number()) return std::nullopt;
  if (committee_since_ != ledger_.newest()->since) {
    // Whoever has been proposing may be gone.
    committee_since_ = ledger_.newest()->since;
    others_until_ = now.steady + turn();
  }
  if (activity.refreshing || now.steady < others_until_) return std::nullopt;
  if (!ledger_.epoch()) {
    const LedgerItem* item = ledger_.find(ledger_.newest()->committee());
    if (item != nullptr && (item->alarmed() || item->lost)) return std::nullopt;
    return Proposal{.kind = Ceremony::set_up};
  }
  if (!sweep_ && now.steady >= scan_at_) start_sweep(now);
  if (!sweep_) return std::nullopt;
  Proposal proposal{.kind = Ceremony::refresh, .parents = next_batch(*sweep_, now, activity)};
  if (!proposal.parents.empty()) return proposal;
  sweep_.reset();
  return std::nullopt;
}

void Agenda::stamp(Proposal& proposal, Moment now) {
  const Membership& members = *ledger_.newest();
  Version above = std::exchange(to_exceed_, {});
  if (proposal.kind == Ceremony::set_up) {
    above = std::max(above, ledger_.highest_joined(members.committee()));
  }
  for (const CertifiedRecord& parent : proposal.parents) {
    above = std::max({above, parent.record.version, ledger_.highest_joined(parent.record.id)});
  }
  Millis time = std::max(now.wall - std::min<Millis>(now.wall, kMaxNodes - 1),
                         above.generation == members.generation ? above.time + 1 : 0);
  // Two members never pick the same time, so of two rival proposals one always wins.
  const Millis mine = number().value_or(1) - 1;
  time += (mine + kMaxNodes - time % kMaxNodes) % kMaxNodes;
  proposal.version = {members.generation, time};
  proposal.group = members.hash;
  settings_.random("proposal nonce", {}, {settings_.identity, members.hash}, proposal.nonce);
}

std::optional<Proposal> Agenda::next(Moment now, const Activity& activity) {
  if (!ledger_.newest() || now.steady < retry_at_) return std::nullopt;
  std::optional<Proposal> proposal;
  for (Job& job : jobs_) {
    // Set-up comes before a reshare or a restore.
    if (awaits_set_up() && job.kind != Ceremony::refresh) continue;
    proposal = next_ordered(job, now, activity);
    if (proposal) break;
  }
  if (!proposal) proposal = next_due(now, activity);
  if (!proposal) return std::nullopt;
  stamp(*proposal, now);
  last_dealers_ = proposal->dealers;
  retry_at_ = now.steady + kLongestBackOff;  // In case the store fails and no outcome is reported.
  return proposal;
}

void Agenda::own_succeeded() {
  failures_ = 0;
  retry_at_ = 0;
}

void Agenda::own_failed(const Objection& objection, const Failure& failure, Moment now) {
  std::array<std::uint8_t, 1> drawn{};
  settings_.random("back-off", {}, {settings_.identity}, drawn);
  const Steady limit = std::min(kFirstBackOff << std::min(failures_++, 8U), kLongestBackOff);
  retry_at_ = now.steady + limit / 2 + limit * drawn[0] / 512;

  if (objection.joined.generation == ledger_.newest()->generation &&
      objection.joined.time < now.wall + kMaxClockLead) {
    to_exceed_ = objection.joined;
  }
  const Steady pause = jobs_.empty()
                           ? std::max(static_cast<Steady>(settings_.epoch) / 2, Steady{500})
                           : kLongestBackOff;
  for (const ItemId& id : objection.items) set_aside_[id] = now.steady + pause;
  for (const Dealer& dealer : last_dealers_) {
    const bool suspected =
        failure.culprit ? failure.culprit == dealer.holder : failure.check == Check::timeout;
    if (suspected && !passes_by_itself(failure.check)) ++blame_[dealer.holder];
  }
  for (Job& job : jobs_) job.last_failure = failure;
}

void Agenda::leave_to_others(Moment now) {
  others_until_ = now.steady + stagger();
  sweep_.reset();
}

}  // namespace qhsm::threshold
