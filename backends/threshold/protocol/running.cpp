#include "threshold/protocol/running.hpp"

#include "threshold/protocol/admission.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/failure.hpp"

namespace qhsm::threshold {
namespace {

bool changes_any(const Attempt& attempt, const std::vector<ItemId>& ids) {
  return std::ranges::any_of(ids, [&](const ItemId& id) { return attempt.changes(id); });
}

bool sets_up_or_refreshes(const Attempt& attempt) {
  const Ceremony kind = attempt.occasion().proposal.kind;
  return kind == Ceremony::set_up || kind == Ceremony::refresh;
}

}  // namespace

const Attempt* Running::find(const Digest& hash) const {
  const auto found = runs_.find(hash);
  return found == runs_.end() ? nullptr : found->second.attempt.get();
}

std::vector<Digest> Running::where(const std::function<bool(const Attempt&)>& wanted) const {
  std::vector<Digest> hashes;
  for (const auto& [hash, run] : runs_) {
    if (wanted(*run.attempt)) hashes.push_back(hash);
  }
  return hashes;
}

std::optional<Activity> Running::activity() const {
  Activity activity;
  for (const auto& [hash, run] : runs_) {
    if (run.own) return std::nullopt;
    activity.changing.insert(run.attempt->items().begin(), run.attempt->items().end());
    if (sets_up_or_refreshes(*run.attempt)) activity.refreshing = true;
  }
  return activity;
}

std::optional<Failure> Running::delay() const {
  for (const auto& [hash, run] : runs_) {
    if (const auto node = run.attempt->awaited())
      return failure_of(ledger_, {Check::timeout, node});
  }
  return std::nullopt;
}

std::optional<Objection> Running::join(Proposal proposal, ByteView encoded, const Digest& hash,
                                       const IdentityKey& from, std::optional<Ticket> ticket) {
  const bool creates = proposal.creates();
  const bool own = !creates && from == settings_.identity;
  auto verdict = admit(std::move(proposal), hash, from, {ledger_, driver_, settings_.epoch, now_});
  if (const auto* objection = std::get_if<Objection>(&verdict)) {
    if (own) report(*objection, failure_of(ledger_, *objection, from), own);
    return *objection;
  }

  const auto attempt = std::make_shared<Attempt>(std::move(std::get<0>(verdict)),
                                                 creates ? Bytes() : to_bytes(encoded), settings_,
                                                 ledger_, driver_, now_.steady);
  // A new key's id is its proposal's hash, so nothing else can be proposed for it meanwhile.
  if (!creates) ledger_.join(attempt->items(), attempt->occasion().proposal.version);
  const auto overtaken = [&](const Attempt& other) {
    return !other.has_signed() && changes_any(other, attempt->items());
  };
  for (const Digest& lower : where(overtaken)) abandon(lower, {Check::old_version}, Tell::no);
  runs_[hash] = {attempt, own, ticket};
  return std::nullopt;
}

void Running::step(const Digest& hash, const std::function<void(Attempt&)>& action) {
  const auto found = runs_.find(hash);
  if (found == runs_.end()) return;
  const std::shared_ptr<Attempt> attempt = found->second.attempt;
  std::optional<Objection> objection;
  try {
    objection = objection_from([&] {
      action(*attempt);
      const std::vector<CertifiedRecord> records = attempt->advance(now_.steady);
      if (!records.empty()) certified(attempt->occasion(), records);
    });
  } catch (const std::exception&) {
    if (runs_.contains(hash)) abandon(hash, {Check::busy, settings_.identity}, Tell::yes);
    throw;
  }
  if (objection && runs_.contains(hash)) abandon(hash, *objection, Tell::yes);
}

void Running::take(const IdentityKey& from, const std::optional<Digest>& epoch,
                   const CeremonyMessage& message) {
  const Digest& hash = proposal_of(message);
  const Attempt& about = *runs_.at(hash).attempt;
  if (!contains(about.peers(), from)) return;
  if (const auto* dealing = std::get_if<DealMessage>(&message)) {
    step(hash, [&](Attempt& attempt) { attempt.take(from, epoch, *dealing, now_.steady); });
  } else if (const auto* vote = std::get_if<VoteMessage>(&message)) {
    step(hash, [&](Attempt& attempt) { attempt.take(from, *vote, now_.steady); });
  } else {
    // A peer may object only to this ceremony's items, and accuse only nodes.
    Objection objection = std::get<ObjectMessage>(message).objection;
    std::erase_if(objection.items, [&](const ItemId& id) { return !about.changes(id); });
    if (objection.accused && ledger_.name_of(*objection.accused).empty()) objection.accused.reset();
    abandon(hash, std::move(objection), Tell::no, from);
  }
}

void Running::tick() {
  for (const Digest& hash : where([](const Attempt&) { return true; })) {
    step(hash, [&](Attempt& attempt) {
      if (attempt.has_timed_out(now_.steady)) throw PeerFault(Check::timeout, attempt.awaited());
      attempt.repeat_if_due(now_.steady);
    });
  }
}

void Running::switch_to(std::span<const CertifiedRecord> records) {
  const std::vector<ItemId> changed = ledger_.switch_to(records, now_);
  if (changed.empty()) return;
  ++switches_;
  const auto touched = [&](const Attempt& attempt) { return changes_any(attempt, changed); };
  for (const Digest& hash : where(touched)) {
    const Attempt& attempt = *runs_.at(hash).attempt;
    if (attempt.is_over()) {
      succeed(hash);
    } else if (!attempt.has_signed() && attempt.occasion().self != 0) {
      abandon(hash, {Check::parent}, Tell::yes);
    }
  }
}

void Running::certified(const Occasion& occasion, const std::vector<CertifiedRecord>& records) {
  switch_to(records);
  if (runs_.contains(occasion.hash)) succeed(occasion.hash);
  if (!occasion.old_members) return;
  for (const IdentityKey& node : occasion.old_members->nodes) {
    if (!occasion.members->number_of(node)) send_plain(driver_, node, RecordsMessage{records});
  }
}

Running::Run Running::remove(const Digest& hash, const std::optional<Objection>& objection) {
  Run run = std::move(runs_.extract(hash).mapped());
  mailbox_.note_end(hash, objection);
  if (!run.own && sets_up_or_refreshes(*run.attempt)) agenda_.leave_to_others(now_);
  return run;
}

void Running::succeed(const Digest& hash) {
  const Run run = remove(hash, std::nullopt);
  if (run.own) agenda_.own_succeeded();
  if (!run.ticket) return;
  if (HoldingPtr key = ledger_.current(hash)) {
    driver_.finished(*run.ticket, std::nullopt, std::move(key));
  } else {  // It was purged on the way.
    driver_.finished(*run.ticket, failure_of(ledger_, {Check::unknown_item}), nullptr);
  }
}

void Running::report(const Objection& objection, const Failure& failure, bool own) {
  ++failures_;
  if (!is_race(failure.check)) driver_.trouble(failure);
  if (own) agenda_.own_failed(objection, failure, now_);
}

void Running::abandon(const Digest& hash, Objection objection, Tell tell,
                      const std::optional<IdentityKey>& source) {
  Failure failure = failure_of(ledger_, objection, source);
  failure.hearsay = source.has_value();
  objection.accused = failure.culprit;
  const Run run = remove(hash, objection);
  // A node that would not join has told only the proposer.
  if (tell == Tell::yes || (run.own && source)) {
    for (const IdentityKey& peer : run.attempt->peers()) {
      send_plain(driver_, peer, ObjectMessage{hash, objection});
    }
  }
  report(objection, failure, run.own);
  if (run.ticket) driver_.finished(*run.ticket, failure, nullptr);
}

void Running::abandon_superseded() {
  const auto superseded = [&](const Attempt& attempt) {
    return attempt.occasion().members->since != ledger_.newest()->since;
  };
  for (const Digest& hash : where(superseded)) abandon(hash, {Check::superseded}, Tell::yes);
}

void Running::forget(const ItemId& id) {
  for (const auto& [hash, run] : runs_) {
    if (run.attempt->changes(id)) run.attempt->forget(id);
  }
}

}  // namespace qhsm::threshold
