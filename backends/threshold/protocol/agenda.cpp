#include "threshold/protocol/agenda.hpp"

#include "threshold/protocol/admission.hpp"
#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {
namespace {

constexpr Steady kFirstBackOff = 50;
constexpr Steady kLongestBackOff = 2000;
constexpr Steady kScanInterval = 1000;

// A batch is cut short when it reaches this many exponentiations the size of RSA-2048's, so that a
// node is never deaf to its peers for long.
constexpr double kBatchWork = 160;

double work_of(const Record& record, const Membership& members) {
  if (!record.is_key()) return 0;
  const KeyRecord& key = record.key();
  const auto length = static_cast<double>(key.public_key.modulus.size()) / 256;
  const double each = length > 0 ? length * length * key.share_bits() / 2300 : 0.25;
  return each * (members.k - 1 + members.n());
}

// Another dealer would be no better, and might be dead.
bool passes_by_itself(Check check) {
  return is_race(check) || check == Check::busy || check == Check::unknown_group;
}

}  // namespace

bool is_race(Check check) {
  return check == Check::old_version || check == Check::parent || check == Check::not_due ||
         check == Check::not_set_up;
}

HoldingPtr Agenda::parent_of(const ItemId& id, Ceremony kind) const {
  if (kind != Ceremony::restore) return ledger_.current(id);
  const auto found = ledger_.backed_up.find(id);
  return found == ledger_.backed_up.end() ? nullptr : found->second.holding;
}

bool Agenda::is_done(const Queue::value_type& entry, Ceremony kind) const {
  const HoldingPtr parent = parent_of(entry.first, kind);
  if (!parent) return true;
  if (kind == Ceremony::restore) return false;
  if (kind == Ceremony::reshare) return !ledger_.is_superseded(*parent);
  return parent->record.version > entry.second || ledger_.is_superseded(*parent);
}

bool Agenda::is_set_aside(const ItemId& id, Moment now) const {
  const auto found = set_aside_.find(id);
  return found != set_aside_.end() && now.steady < found->second;
}

// The epoch record goes last, since its switch interrupts the connections that dealings need.
Agenda::Queue Agenda::oldest_first(
    const std::function<bool(const ItemId&, const LedgerItem&)>& wanted) const {
  Queue queue;
  for (const auto& [id, item] : ledger_.items()) {
    if (item.current && wanted(id, item)) queue.emplace_back(id, item.current->record.version);
  }
  const ItemId epoch = ledger_.newest()->committee();
  std::ranges::stable_sort(queue, {}, [&](const Queue::value_type& entry) {
    return std::pair(entry.first == epoch, entry.second);
  });
  return queue;
}

void Agenda::add(AdminJob admin_job, Moment now) {
  Job job{std::move(admin_job), {}, now.steady};
  try {
    const MembershipPtr& members = ledger_.newest();
    insist(members != nullptr, Check::unknown_group);
    insist(job.kind == Ceremony::reshare || members->number_of(settings_.identity),
           Check::not_a_party);
    if (job.kind == Ceremony::restore) {
      for (const auto& entry : ledger_.backed_up) job.queue.emplace_back(entry.first, Version{});
    } else {
      job.queue = oldest_first([&](const ItemId&, const LedgerItem& item) {
        return job.kind == Ceremony::refresh
                   ? !ledger_.is_superseded(*item.current)
                   : ledger_.is_superseded(*item.current) && item.current->record.is_key();
      });
    }
    // A key that cannot move is found before any has.
    for (const auto& [id, version] : job.queue) {
      if (job.kind == Ceremony::refresh) break;
      const HoldingPtr parent = parent_of(id, job.kind);
      KeyRecord key = parent->record.key();
      insist(offers(*members, key.public_key.type, key.public_key.curve, key.uses),
             Check::unusable_shape);
      const Proposal trial{.dealers = dealers_for(job, *parent->members)};
      check_node_set(trial.dealer_numbers(), parent->members->k, *parent->members);
      scale_for_reshare(key, trial.dealer_numbers(), parent->members->n(), *members);
    }
  } catch (const Abort& abort) {
    driver_.finished(job.ticket, Failure{abort.check(), {}, abort.what()}, nullptr);
    return;
  }
  jobs_.push_back(std::move(job));
  set_aside_.clear();
  retry_at_ = 0;
}

void Agenda::review(Moment now, const std::function<std::optional<Failure>()>& delay) {
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    while (!job->queue.empty() && is_done(job->queue.front(), job->kind)) {
      job->queue.pop_front();
      job->progressed = now.steady;
      job->last_failure.reset();
    }
    const bool needs_set_up = ledger_.newest()->number_of(settings_.identity) && !ledger_.epoch();
    const bool done = job->queue.empty() && !needs_set_up;
    if (!done && now.steady - job->progressed < static_cast<Steady>(job->patience)) {
      ++job;
      continue;
    }
    std::optional<Failure> failure;
    if (!done) {
      failure = job->last_failure ? job->last_failure : delay();
      if (!failure) failure = Failure{Check::timeout, {}, std::string(describe(Check::timeout))};
    }
    driver_.finished(job->ticket, failure, nullptr);
    job = jobs_.erase(job);
  }
}

// Entries stay in the queue until they are done, so that a failed batch is tried again.
std::vector<CertifiedRecord> Agenda::take_batch(Queue& queue, Ceremony kind, Moment now,
                                                const Activity& activity) {
  std::vector<CertifiedRecord> batch;
  std::optional<std::uint64_t> committee;
  double work = 0;
  auto entry = queue.begin();
  while (entry != queue.end() && batch.size() < std::min(settings_.batch, kMaxBatch) &&
         work < kBatchWork) {
    if (is_done(*entry, kind)) {
      entry = queue.erase(entry);
      continue;
    }
    const ItemId& id = (entry++)->first;
    if (is_set_aside(id, now) || activity.changes(id)) continue;
    const HoldingPtr parent = parent_of(id, kind);
    if (committee && committee != parent->members->since) continue;
    committee = parent->members->since;
    work += work_of(parent->record, *ledger_.newest());
    batch.push_back(*parent);
  }
  return batch;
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
  const std::size_t waiting = job.queue.size();
  Proposal proposal{.kind = job.kind,
                    .parents = take_batch(job.queue, job.kind, now, activity),
                    .order = job.order};
  if (job.queue.size() < waiting) job.progressed = now.steady;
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
Steady Agenda::turn() const {
  return stagger() * (*ledger_.newest()->number_of(settings_.identity) - 1);
}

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
  sweep_ = oldest_first([&](const ItemId& id, const LedgerItem& item) {
    return eligible(id, item) && now.steady - item.born >= epoch / 2;
  });
}

std::optional<Proposal> Agenda::next_due(Moment now, const Activity& activity) {
  if (!ledger_.newest()->number_of(settings_.identity)) return std::nullopt;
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
  if (sweep_.empty() && now.steady >= scan_at_) start_sweep(now);
  Proposal proposal{.kind = Ceremony::refresh,
                    .parents = take_batch(sweep_, Ceremony::refresh, now, activity)};
  if (!proposal.parents.empty()) return proposal;
  sweep_.clear();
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
  const Millis mine = members.number_of(settings_.identity).value_or(1) - 1;
  time += (mine + kMaxNodes - time % kMaxNodes) % kMaxNodes;
  proposal.version = {members.generation, time};
  proposal.group = members.hash;
  settings_.random("proposal nonce", {}, {settings_.identity, members.hash}, proposal.nonce);
}

std::optional<Proposal> Agenda::next(Moment now, const Activity& activity) {
  if (!ledger_.newest() || now.steady < retry_at_) return std::nullopt;
  std::optional<Proposal> proposal;
  // Set-up comes before a reshare or a restore.
  const bool waits = !ledger_.epoch() && ledger_.newest()->number_of(settings_.identity);
  for (Job& job : jobs_) {
    if (!proposal && (!waits || job.kind == Ceremony::refresh)) {
      proposal = next_ordered(job, now, activity);
    }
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
  sweep_.clear();
}

}  // namespace qhsm::threshold
