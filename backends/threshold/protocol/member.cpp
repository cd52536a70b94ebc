#include "threshold/protocol/member.hpp"

#include "threshold/protocol/admission.hpp"
#include "threshold/protocol/agenda.hpp"
#include "threshold/protocol/attempt.hpp"
#include "threshold/protocol/backup.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/mailbox.hpp"
#include "threshold/protocol/upkeep.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::size_t kMaxCreations = 256;
constexpr Steady kUpkeepInterval = 2000;

// Runs `action`, and returns the check that it failed, if any.
std::optional<Objection> objection_from(auto action) {
  try {
    action();
    return std::nullopt;
  } catch (const PeerFault& fault) {
    return Objection{fault.check(), fault.node};
  } catch (const Abort& abort) {
    return Objection{abort.check()};
  } catch (const MalformedCbor&) {
    return Objection{Check::malformed};
  }
}

}  // namespace

struct Member::State {
  State(const MemberSettings& given, Driver& effects)
      : settings(given), driver(effects), ledger(given.identity, effects) {}

  struct Running {
    std::shared_ptr<Attempt> attempt;
    bool own = false;
    std::optional<Ticket> ticket;  // Of the client that waits for a new key.
  };
  // Whether to tell the peers of a failure: not if they can see it for themselves.
  enum class Tell : std::uint8_t { no, yes };

  MemberSettings settings;
  Driver& driver;
  Ledger ledger;
  Agenda agenda{settings, ledger, driver};
  Mailbox mailbox;
  std::map<Digest, Running> running;
  Moment now;
  Steady upkeep_at = 0, paused_until = 0;
  std::uint64_t switches = 0, failures = 0;

  void set_clock(Millis wall) {
    if (now.wall != 0 && wall > now.wall) now.steady += static_cast<Steady>(wall - now.wall);
    now.wall = wall;
  }

  // The frame of every event that can move a ceremony on.
  void event(Millis wall, auto body) {
    set_clock(wall);
    wiped([&] {
      body();
      agenda.review(now, [&] { return delay(); });
      propose();
    });
  }

  void send(const IdentityKey& to, const CeremonyMessage& message) {
    driver.send(to, encode(message), std::nullopt);
  }

  std::vector<Digest> running_where(auto wanted) const {
    std::vector<Digest> hashes;
    for (const auto& [hash, run] : running) {
      if (wanted(*run.attempt)) hashes.push_back(hash);
    }
    return hashes;
  }

  Failure failure_of(const Objection& objection, const std::optional<IdentityKey>& source) const {
    Failure failure{objection.check, objection.accused ? objection.accused : source,
                    std::string(describe(objection.check))};
    if (failure.culprit) failure.text = ledger.name_of(*failure.culprit) + ": " + failure.text;
    if (source && source != failure.culprit) failure.text += ", says " + ledger.name_of(*source);
    return failure;
  }

  std::optional<Failure> delay() const {
    for (const auto& [hash, run] : running) {
      if (const auto node = run.attempt->awaited()) return failure_of({Check::timeout, node}, {});
    }
    return std::nullopt;
  }

  void report(const Failure& failure) {
    ++failures;
    if (!is_race(failure.check)) driver.trouble(failure);
  }

  // ---- Ending ----

  Running remove(const Digest& hash, const std::optional<Objection>& objection) {
    Running run = std::move(running.extract(hash).mapped());
    mailbox.note_end(hash, objection);
    const Proposal& proposal = run.attempt->occasion().proposal;
    if (!run.own && !proposal.creates() && !proposal.moves()) agenda.leave_to_others(now);
    return run;
  }

  void succeed(const Digest& hash) {
    const Running run = remove(hash, std::nullopt);
    if (run.own) agenda.own_succeeded();
    if (!run.ticket) return;
    if (HoldingPtr key = ledger.current(hash))
      return driver.finished(*run.ticket, {}, std::move(key));
    driver.finished(*run.ticket, failure_of({Check::unknown_item}, {}), nullptr);
  }

  // What has been signed stays in the ledger, since a certificate for it may yet turn up.
  void abandon(const Digest& hash, Objection objection, Tell tell,
               const std::optional<IdentityKey>& source = {}) {
    Failure failure = failure_of(objection, source);
    failure.hearsay = source.has_value();
    objection.accused = failure.culprit;
    const Running run = remove(hash, objection);
    if (tell == Tell::yes || (run.own && source)) {
      for (const IdentityKey& peer : run.attempt->peers())
        send(peer, ObjectMessage{hash, objection});
    }
    report(failure);
    if (run.own) agenda.own_failed(objection, failure, now);
    if (run.ticket) driver.finished(*run.ticket, failure, nullptr);
  }

  // ---- Switching ----

  void switch_to(std::span<const CertifiedRecord> records) {
    const std::vector<ItemId> changed = ledger.switch_to(records, now);
    if (changed.empty()) return;
    ++switches;
    const auto touched = [&](const Attempt& attempt) {
      return std::ranges::any_of(changed, [&](const ItemId& id) { return attempt.changes(id); });
    };
    for (const Digest& hash : running_where(touched)) {
      const Attempt& attempt = *running.at(hash).attempt;
      if (attempt.is_over()) {
        succeed(hash);
      } else if (!attempt.has_signed() && attempt.occasion().self != 0) {
        abandon(hash, {Check::parent}, Tell::yes);
      }
    }
  }

  void certified(const Occasion& occasion, const std::vector<CertifiedRecord>& records) {
    switch_to(records);
    if (running.contains(occasion.hash)) succeed(occasion.hash);
    if (!occasion.old_members) return;
    for (const IdentityKey& node : occasion.old_members->nodes) {
      if (!occasion.members->number_of(node)) send(node, RecordsMessage{records});
    }
  }

  // ---- Running ----

  // Does something to a running ceremony, and takes it as far as it will then go.
  void step(const Digest& hash, auto action) {
    const auto found = running.find(hash);
    if (found == running.end()) return;
    const std::shared_ptr<Attempt> attempt = found->second.attempt;
    std::optional<Objection> objection;
    try {
      objection = objection_from([&] {
        action(*attempt);
        const std::vector<CertifiedRecord> records = attempt->advance(now.steady);
        if (!records.empty()) certified(attempt->occasion(), records);
      });
    } catch (const std::exception&) {
      if (running.contains(hash)) abandon(hash, {Check::busy, settings.identity}, Tell::yes);
      throw;
    }
    if (objection && running.contains(hash)) abandon(hash, *objection, Tell::yes);
  }

  // On success the ceremony is in `running`, and has yet to be started.
  std::optional<Objection> join(Proposal proposal, ByteView encoded, const Digest& hash,
                                const IdentityKey& from) {
    const bool creates = proposal.creates();
    if ((creates && running.size() >= kMaxCreations) ||
        (proposal.kind == Ceremony::refresh && now.steady < paused_until)) {
      return Objection{Check::busy};
    }
    auto verdict = admit(std::move(proposal), hash, from, {ledger, driver, settings.epoch, now});
    if (auto* objection = std::get_if<Objection>(&verdict)) return std::move(*objection);

    auto attempt = std::make_shared<Attempt>(std::move(std::get<0>(verdict)),
                                             creates ? Bytes() : to_bytes(encoded), settings,
                                             ledger, driver, now.steady);
    // A new key's id is its proposal's hash, so nothing else can be proposed for it meanwhile.
    if (!creates) ledger.join(attempt->items(), attempt->occasion().proposal.version);
    const auto overtaken = [&](const Attempt& other) {
      return !other.has_signed() && std::ranges::any_of(attempt->items(), [&](const ItemId& id) {
        return other.changes(id);
      });
    };
    for (const Digest& lower : running_where(overtaken)) {
      abandon(lower, {Check::old_version}, Tell::no);
    }
    running[hash].attempt = std::move(attempt);
    return std::nullopt;
  }

  void start(const Digest& hash, auto first_step) {
    step(hash, first_step);
    for (const Mailbox::Early& early : mailbox.take(hash)) {
      dispatch(early.from, early.epoch, Unshielded(early.message).expose());
    }
  }

  void propose() {
    Activity activity{[&](const ItemId& id) {
      return !running_where([&](const Attempt& attempt) { return attempt.changes(id); }).empty();
    }};
    for (const auto& [hash, run] : running) {
      if (run.own) return;
      const Proposal& proposal = run.attempt->occasion().proposal;
      activity.refreshing = activity.refreshing || (!proposal.creates() && !proposal.moves());
    }
    if (now.steady < paused_until) return;
    std::optional<Proposal> proposal = agenda.next(now, activity);
    if (!proposal) return;

    const Bytes encoded = encode(*proposal);
    const Digest hash = proposal_hash(encoded);
    if (const auto objection = join(std::move(*proposal), encoded, hash, settings.identity)) {
      const Failure failure = failure_of(*objection, settings.identity);
      report(failure);
      agenda.own_failed(*objection, failure, now);
      return;
    }
    Running& run = running.at(hash);
    run.own = true;
    for (const IdentityKey& peer : run.attempt->peers()) send(peer, ProposeMessage{encoded});
    start(hash, [](Attempt& attempt) { attempt.deal(); });
  }

  void create(Ticket ticket, const IdentityKey& client, ByteView encoded) {
    CreationRequest request;
    Proposal proposal;
    std::optional<Objection> objection = objection_from([&] {
      request = decode_creation_request(encoded);
      proposal = decode_proposal(request.proposal);
      insist(proposal.creates(), Check::malformed);
      insist(proposal.key->owner == client, Check::not_authorised);
    });
    if (objection) return driver.finished(ticket, failure_of(*objection, {}), nullptr);

    const Digest hash = proposal_hash(request.proposal);
    if (HoldingPtr key = ledger.current(hash)) return driver.finished(ticket, {}, std::move(key));
    if (running.contains(hash)) {
      return driver.finished(ticket, failure_of({Check::busy}, {}), nullptr);
    }
    const bool imports = proposal.kind == Ceremony::import;
    objection = mailbox.end_of(hash) != nullptr
                    ? Objection{Check::old_version}
                    : join(std::move(proposal), request.proposal, hash, client);
    if (objection) {
      mailbox.note_end(hash, objection);
      // The others may be waiting for this node already.
      for (const Mailbox::Early& early : mailbox.take(hash)) {
        send(early.from, ObjectMessage{hash, *objection});
      }
      return driver.finished(ticket, failure_of(*objection, {}), nullptr);
    }
    running.at(hash).ticket = ticket;
    start(hash,
          [&](Attempt& attempt) { imports ? attempt.take_import(request.share) : attempt.deal(); });
  }

  bool withdraw(const ItemId& id, const IdentityKey& owner) {
    const auto stored = ledger.unfinished().find(id);
    const bool erases = stored != ledger.unfinished().end() && stored->second == owner;
    if (erases) ledger.erase({&id, 1});
    const auto run = running.find(id);
    if (run == running.end()) {
      // The request may still be on its way.
      if (ledger.find(id) == nullptr) mailbox.note_end(id, Objection{Check::old_version});
      return erases;
    }
    const std::optional<KeyRecord>& key = run->second.attempt->occasion().proposal.key;
    if (!key || key->owner != owner) return false;
    abandon(id, {Check::unknown_item}, Tell::yes);
    return true;
  }

  // ---- Messages ----

  // Tells a node that is still at it why the ceremony is over. False if it is not known to be.
  bool remind(const IdentityKey& from, const Digest& hash) {
    const std::optional<Objection>* end = mailbox.end_of(hash);
    if (end != nullptr && end->has_value()) send(from, ObjectMessage{hash, **end});
    return end != nullptr;
  }

  // Brings whichever of the two nodes is behind up to date.
  void catch_up(const IdentityKey& from, const Proposal& proposal) {
    switch_to(proposal.parents);
    AskMessage implied;
    for (const CertifiedRecord& parent : proposal.parents) {
      implied.held.emplace_back(parent.record.id, parent.record.version);
    }
    if (proposal.kind == Ceremony::set_up) {
      implied.held.emplace_back(ledger.newest()->committee(), Version{});
    }
    reply(from, implied);
  }

  void reply(const IdentityKey& to, const AskMessage& question) {
    const RecordsMessage newer = answer(ledger, question);
    if (!newer.records.empty()) send(to, newer);
  }

  void consider(const IdentityKey& from, ByteView encoded) {
    const Digest hash = proposal_hash(encoded);
    if (running.contains(hash) || remind(from, hash)) return;
    Proposal proposal;
    std::optional<Objection> objection = objection_from([&] {
      proposal = decode_proposal(encoded);
      insist(!proposal.creates(), Check::not_authorised);
      catch_up(from, proposal);
    });
    if (!objection) objection = join(std::move(proposal), encoded, hash, from);
    if (objection) return send(from, ObjectMessage{hash, *objection});
    start(hash, [](Attempt& attempt) { attempt.deal(); });
  }

  void dispatch(const IdentityKey& from, const std::optional<Digest>& epoch, ByteView encoded) {
    const CeremonyMessage message = decode_ceremony_message(encoded);
    if (const auto* proposal = std::get_if<ProposeMessage>(&message)) {
      return consider(from, proposal->proposal);
    }
    if (const auto* question = std::get_if<AskMessage>(&message)) return reply(from, *question);
    if (const auto* newer = std::get_if<RecordsMessage>(&message)) return switch_to(newer->records);

    const auto* dealing = std::get_if<DealMessage>(&message);
    const auto* vote = std::get_if<VoteMessage>(&message);
    const auto* refusal = std::get_if<ObjectMessage>(&message);
    const Digest& hash = dealing != nullptr ? dealing->proposal
                         : vote != nullptr  ? vote->proposal
                                            : refusal->proposal;
    const auto run = running.find(hash);
    if (run == running.end()) {
      const bool ended = refusal != nullptr ? mailbox.end_of(hash) != nullptr : remind(from, hash);
      if (!ended) mailbox.keep({from, hash, epoch, Shielded(encoded), now.steady});
      return;
    }
    if (!contains(run->second.attempt->peers(), from)) return;
    if (refusal != nullptr) {
      Objection objection = refusal->objection;
      std::erase_if(objection.items,
                    [&](const ItemId& id) { return !run->second.attempt->changes(id); });
      if (objection.accused && ledger.name_of(*objection.accused).empty())
        objection.accused.reset();
      return abandon(hash, std::move(objection), Tell::no, from);
    }
    step(hash, [&](Attempt& attempt) {
      dealing != nullptr ? attempt.take(from, epoch, *dealing, now.steady)
                         : attempt.take(from, *vote, now.steady);
    });
  }

  // ---- Timers ----

  void tick() {
    for (const Digest& hash : running_where([](const Attempt&) { return true; })) {
      step(hash, [&](Attempt& attempt) {
        if (attempt.has_timed_out(now.steady)) throw PeerFault(Check::timeout, attempt.awaited());
        attempt.repeat_if_due(now.steady);
      });
    }
    if (now.steady < upkeep_at || !ledger.newest()) return;
    upkeep_at = now.steady + kUpkeepInterval;
    mailbox.expire(now.steady);
    for (const auto& [node, question] : open_questions(ledger)) send(node, question);
    ledger.erase(spent_epochs(ledger));
    ledger.erase(repeated_imports(ledger, now.steady));
  }
};

Member::Member(const MemberSettings& settings, Driver& driver)
    : state_(std::make_unique<State>(settings, driver)) {}

Member::~Member() = default;

void Member::add_membership(MembershipPtr members) {
  state_->ledger.add_membership(std::move(members));
  const auto superseded = [&](const Attempt& attempt) {
    return attempt.occasion().members->since != state_->ledger.newest()->since;
  };
  for (const Digest& hash : state_->running_where(superseded)) {
    state_->abandon(hash, {Check::superseded}, State::Tell::yes);
  }
}

void Member::set_epoch(Millis epoch) { state_->settings.epoch = epoch; }

void Member::load(ByteView key, ByteView value, Millis now) {
  state_->set_clock(now);
  wiped([&] { state_->ledger.load(key, value, state_->now); });
}

void Member::tick(Millis now) {
  state_->event(now, [&] { state_->tick(); });
}

void Member::receive(const IdentityKey& from, const std::optional<Digest>& epoch, ByteView message,
                     Millis now) {
  State& state = *state_;
  if (state.ledger.name_of(from).empty() || from == state.settings.identity) {
    return state.driver.trouble(state.failure_of({Check::not_a_party}, {}));
  }
  state.event(now, [&] {
    const auto objection = objection_from([&] { state.dispatch(from, epoch, message); });
    // A peer may well have the next group file first.
    if (objection && objection->check != Check::unknown_group) {
      state.driver.trouble(state.failure_of(*objection, from));
    }
  });
}

void Member::offer(const CertifiedRecord& certified, Millis now) {
  state_->set_clock(now);
  wiped([&] { state_->switch_to({&certified, 1}); });
}

void Member::create(Ticket ticket, const IdentityKey& client, ByteView request, Millis now) {
  state_->event(now, [&] { state_->create(ticket, client, request); });
}

void Member::purge(std::span<const ItemId> ids) {
  state_->ledger.erase(ids);
  for (const auto& [hash, run] : state_->running) {
    for (const ItemId& id : ids) {
      if (run.attempt->changes(id)) run.attempt->forget(id);
    }
  }
}

bool Member::withdraw(const ItemId& id, const IdentityKey& owner) {
  return state_->withdraw(id, owner);
}

void Member::refresh(Ticket ticket, Bytes order, Millis patience, Millis now) {
  state_->event(now, [&] {
    state_->agenda.add({ticket, Ceremony::refresh, std::move(order), patience}, state_->now);
  });
}

void Member::reshare(Ticket ticket, Bytes order, Millis patience, Millis now) {
  state_->event(now, [&] {
    state_->agenda.add({ticket, Ceremony::reshare, std::move(order), patience}, state_->now);
  });
}

void Member::restore(Ticket ticket, Bytes order, std::vector<StandIn> stand_ins, Millis patience,
                     Millis now) {
  state_->event(now, [&] {
    state_->agenda.add(
        {ticket, Ceremony::restore, std::move(order), patience, std::move(stand_ins)}, state_->now);
  });
}

Backup Member::backup(Millis pause, Millis now) {
  state_->set_clock(now);
  state_->paused_until = state_->now.steady + static_cast<Steady>(pause);
  return wiped([&] { return make_backup(state_->ledger, state_->driver); });
}

IdentityKey Member::load_backup(ByteView part) {
  return wiped([&] { return load_backup_part(state_->ledger, part); });
}

MemberStatus Member::status() const {
  MemberStatus status = status_of(state_->ledger, state_->now.steady);
  status.switches = state_->switches;
  status.failures = state_->failures;
  return status;
}

}  // namespace qhsm::threshold
