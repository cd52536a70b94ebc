#include "threshold/protocol/member.hpp"

#include "threshold/protocol/failure.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::size_t kMaxCreations = 256;
constexpr Steady kUpkeepInterval = 2000;

}  // namespace

void Member::set_clock(Millis wall) {
  if (now_.wall != 0 && wall > now_.wall) now_.steady += static_cast<Steady>(wall - now_.wall);
  now_.wall = wall;
}

void Member::event(Millis wall, const std::function<void()>& body) {
  set_clock(wall);
  wiped([&] {
    body();
    agenda_.review(now_, [&] { return running_.delay(); });
    propose();
  });
}

void Member::add_membership(MembershipPtr members) {
  ledger_.add_membership(std::move(members));
  running_.abandon_superseded();
}

void Member::load(ByteView key, ByteView value, Millis now) {
  set_clock(now);
  wiped([&] { ledger_.load(key, value, now_); });
}

void Member::tick(Millis now) {
  event(now, [&] {
    running_.tick();
    if (now_.steady < upkeep_at_ || !ledger_.newest()) return;
    upkeep_at_ = now_.steady + kUpkeepInterval;
    mailbox_.expire(now_.steady);
    for (const auto& [node, question] : open_questions(ledger_)) {
      send_plain(driver_, node, question);
    }
    ledger_.erase(spent_epochs(ledger_));
    ledger_.erase(repeated_imports(ledger_, now_.steady));
  });
}

void Member::start(const Digest& hash, const std::function<void(Attempt&)>& first_step) {
  running_.step(hash, first_step);
  for (const Mailbox::Early& early : mailbox_.take(hash)) {
    dispatch(early.from, early.epoch, Unshielded(early.message).expose());
  }
}

void Member::propose() {
  const std::optional<Activity> activity = running_.activity();
  if (!activity || now_.steady < paused_until_) return;
  std::optional<Proposal> proposal = agenda_.next(now_, *activity);
  if (!proposal) return;

  const Bytes encoded = encode(*proposal);
  const Digest hash = proposal_hash(encoded);
  const auto objection = running_.join(std::move(*proposal), encoded, hash, settings_.identity);
  if (objection) return;
  for (const IdentityKey& peer : running_.find(hash)->peers()) {
    send_plain(driver_, peer, ProposeMessage{encoded});
  }
  start(hash, &Attempt::deal);
}

void Member::receive(const IdentityKey& from, const std::optional<Digest>& epoch, ByteView message,
                     Millis now) {
  if (ledger_.name_of(from).empty() || from == settings_.identity) {
    return driver_.trouble(failure_of(ledger_, {Check::not_a_party}));
  }
  event(now, [&] {
    const auto objection = objection_from([&] { dispatch(from, epoch, message); });
    // A peer may well have the next group file first.
    if (objection && objection->check != Check::unknown_group) {
      driver_.trouble(failure_of(ledger_, *objection, from));
    }
  });
}

void Member::dispatch(const IdentityKey& from, const std::optional<Digest>& epoch,
                      ByteView encoded) {
  const CeremonyMessage message = decode_ceremony_message(encoded);
  if (const auto* proposal = std::get_if<ProposeMessage>(&message)) {
    return consider(from, proposal->proposal);
  }
  if (const auto* question = std::get_if<AskMessage>(&message)) return reply(from, *question);
  if (const auto* newer = std::get_if<RecordsMessage>(&message)) {
    return running_.switch_to(newer->records);
  }

  const Digest& hash = proposal_of(message);
  if (running_.find(hash) != nullptr) {
    running_.take(from, epoch, message);
  } else if (!mailbox_.has_ended(hash)) {
    mailbox_.keep({from, hash, epoch, Shielded(encoded), now_.steady});
  } else if (!std::holds_alternative<ObjectMessage>(message)) {
    remind(from, hash);
  }
}

void Member::consider(const IdentityKey& from, ByteView encoded) {
  const Digest hash = proposal_hash(encoded);
  if (running_.find(hash) != nullptr) return;
  if (mailbox_.has_ended(hash)) return remind(from, hash);
  Proposal proposal;
  std::optional<Objection> objection = objection_from([&] {
    proposal = decode_proposal(encoded);
    insist(!proposal.creates(), Check::not_authorised);
    catch_up(from, proposal);
    insist(proposal.kind != Ceremony::refresh || now_.steady >= paused_until_, Check::busy);
  });
  if (!objection) objection = running_.join(std::move(proposal), encoded, hash, from);
  if (objection) return send_plain(driver_, from, ObjectMessage{hash, *objection});
  start(hash, &Attempt::deal);
}

void Member::catch_up(const IdentityKey& proposer, const Proposal& proposal) {
  running_.switch_to(proposal.parents);
  AskMessage implied;
  for (const CertifiedRecord& parent : proposal.parents) {
    implied.held.emplace_back(parent.record.id, parent.record.version);
  }
  if (proposal.kind == Ceremony::set_up) {
    implied.held.emplace_back(ledger_.newest()->committee(), Version{});
  }
  reply(proposer, implied);
}

void Member::reply(const IdentityKey& to, const AskMessage& question) {
  const RecordsMessage newer = answer(ledger_, question);
  if (!newer.records.empty()) send_plain(driver_, to, newer);
}

void Member::remind(const IdentityKey& to, const Digest& hash) {
  if (const std::optional<Objection>& objection = mailbox_.objection_to(hash)) {
    send_plain(driver_, to, ObjectMessage{hash, *objection});
  }
}

void Member::offer(const CertifiedRecord& certified, Millis now) {
  set_clock(now);
  wiped([&] { running_.switch_to({&certified, 1}); });
}

void Member::create(Ticket ticket, const IdentityKey& client, ByteView request, Millis now) {
  event(now, [&] {
    if (const auto objection = begin_creation(ticket, client, request)) {
      driver_.finished(ticket, failure_of(ledger_, *objection), nullptr);
    }
  });
}

std::optional<Objection> Member::begin_creation(Ticket ticket, const IdentityKey& client,
                                                ByteView encoded) {
  CreationRequest request;
  Proposal proposal;
  std::optional<Objection> objection = objection_from([&] {
    request = decode_creation_request(encoded);
    proposal = decode_proposal(request.proposal);
    insist(proposal.creates(), Check::malformed);
    insist(proposal.key->owner == client, Check::not_authorised);
  });
  if (objection) return objection;

  const Digest hash = proposal_hash(request.proposal);
  if (HoldingPtr key = ledger_.current(hash)) {
    driver_.finished(ticket, std::nullopt, std::move(key));
    return std::nullopt;
  }
  if (running_.find(hash) != nullptr) return Objection{Check::busy};
  const bool imports = proposal.kind == Ceremony::import;
  if (mailbox_.has_ended(hash)) {
    objection = Objection{Check::old_version};
  } else if (running_.size() >= kMaxCreations) {
    objection = Objection{Check::busy};
  } else {
    objection = running_.join(std::move(proposal), request.proposal, hash, client, ticket);
  }
  if (objection) {
    mailbox_.note_end(hash, objection);
    // The others may be waiting for this node already.
    for (const Mailbox::Early& early : mailbox_.take(hash)) remind(early.from, hash);
    return objection;
  }
  start(hash,
        [&](Attempt& attempt) { imports ? attempt.take_import(request.share) : attempt.deal(); });
  return std::nullopt;
}

void Member::purge(std::span<const ItemId> ids) {
  ledger_.erase(ids);
  for (const ItemId& id : ids) running_.forget(id);
}

bool Member::withdraw(const ItemId& id, const IdentityKey& owner) {
  const auto stored = ledger_.unfinished().find(id);
  const bool erases = stored != ledger_.unfinished().end() && stored->second == owner;
  if (erases) ledger_.erase({&id, 1});
  const Attempt* attempt = running_.find(id);
  if (attempt == nullptr) {
    // The request may still be on its way.
    if (ledger_.find(id) == nullptr) mailbox_.note_end(id, Objection{Check::old_version});
    return erases;
  }
  const std::optional<KeyRecord>& key = attempt->occasion().proposal.key;
  if (!key || key->owner != owner) return false;
  running_.abandon(id, {Check::unknown_item}, Running::Tell::yes);
  return true;
}

void Member::carry_out(const AdminJob& job, Millis now) {
  event(now, [&] { agenda_.add(job, now_); });
}

Backup Member::backup(Millis pause, Millis now) {
  set_clock(now);
  paused_until_ = now_.steady + static_cast<Steady>(pause);
  return wiped([&] { return make_backup(ledger_, driver_); });
}

IdentityKey Member::load_backup(ByteView part) {
  return wiped([&] { return load_backup_part(ledger_, part); });
}

MemberStatus Member::status() const {
  MemberStatus status = status_of(ledger_, now_.steady);
  status.switches = running_.switches();
  status.failures = running_.failures();
  return status;
}

}  // namespace qhsm::threshold
