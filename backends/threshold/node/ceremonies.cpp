#include "threshold/node/ceremonies.hpp"

#include <fmt/core.h>

#include <ranges>

#include "crypto/hedge.hpp"
#include "threshold/node/gate.hpp"

namespace qhsm::node {
namespace {

using threshold::Check;

// How long an order may go without progress.
constexpr Millis kPatience = 30'000;
constexpr Millis kBackupPause = 5000;
constexpr std::size_t kMaxUnfinishedShown = 16;
constexpr Millis kSuspicionLife = 3'600'000;

// An honest node fails none of these, however slow it is or whatever it has missed.
bool shows_cheating(Check check) {
  constexpr std::array kChecks{Check::malformed,
                               Check::scalar_range,
                               Check::point,
                               Check::residue,
                               Check::commitment_count,
                               Check::constant_term,
                               Check::value_range,
                               Check::value,
                               Check::proof,
                               Check::seed,
                               Check::certificate,
                               Check::vote,
                               Check::other_records,
                               Check::key_changed};
  return std::ranges::find(kChecks, check) != kChecks.end();
}

}  // namespace

Ceremonies::Ceremonies(Core& core, Router& router, Peers& peers, KeyLife& life, OrderBook& orders)
    : core_(core),
      peers_(peers),
      life_(life),
      orders_(orders),
      member_({.identity = core.self(), .random = hedge}, *this) {
  follow_group();
  core.rows.read(Table::protocol, [this](ByteView key, ByteView value) {
    member_.load(key, value, unix_time_ms());
  });
  router.add(kClient, core.keeper, this, &Ceremonies::create);
  router.add(kAnyone, core.keeper, this, &Ceremonies::take_offer);
  router.add(kNode, core.keeper, this, &Ceremonies::receive);
  core.keeper.every(50ms, [this] { member_.tick(unix_time_ms()); });
}

void Ceremonies::follow_group() {
  const PolicyPtr policy = core_.authority.policy();
  const auto& memberships = policy->history().memberships();
  while (known_generations_ < memberships.size()) {
    member_.add_membership(memberships[known_generations_++]);
  }
  member_.set_epoch(Millis{1000} * policy->file().epoch_seconds);
}

void Ceremonies::begin(Outcome outcome, const std::function<void(threshold::Ticket)>& start) {
  const threshold::Ticket ticket = ++last_ticket_;
  outcomes_.emplace(ticket, std::move(outcome));
  try {
    start(ticket);
  } catch (const std::exception&) {
    // The outcome may have been given already.
    if (outcomes_.erase(ticket) != 0) throw;
  }
}

void Ceremonies::create(const CallPtr& call, wire::CreateKey& request) {
  commit_creation(core_, *call);
  const auto answer = [this, call](const std::optional<threshold::Failure>& failure,
                                   const threshold::HoldingPtr& key) {
    call->attempt([&] {
      if (failure) {
        const Reason reason = reason_for(failure->check);
        throw Refused(failure->culprit && reason == Reason::invalid ? Reason::failed : reason,
                      failure->text);
      }
      record_creation(core_, *call, key->record.id, key->record.key().public_key);
      call->reply<threshold::CertifiedRecord>(*key);
    });
  };
  begin(answer, [&](threshold::Ticket ticket) {
    member_.create(ticket, call->peer(), request.request.expose(), unix_time_ms());
  });
}

void Ceremonies::offer(std::span<const threshold::CertifiedRecord> records) {
  for (const threshold::CertifiedRecord& record : records) member_.offer(record, unix_time_ms());
}

void Ceremonies::take_offer(const CallPtr& call, wire::OfferRecords& request) {
  offer(request.records);
  call->reply(wire::Done{});
}

void Ceremonies::receive(const CallPtr& call, wire::CeremonyMessage& message) {
  member_.receive(call->peer(), call->session().proven_epoch(), message.content.expose(),
                  unix_time_ms());
}

void Ceremonies::erase(std::span<const ItemId> ids) {
  std::vector<ItemId> keys(ids.begin(), ids.end());
  std::erase_if(keys, [this](const ItemId& id) { return core_.keys.epoch(id) != nullptr; });
  member_.purge(keys);
}

bool Ceremonies::withdraw(const ItemId& id, const IdentityKey& owner) {
  return member_.withdraw(id, owner);
}

void Ceremonies::carry_out(const wire::Order& order, Done done) {
  const auto outcome = [this, done = std::move(done)](
                           const std::optional<threshold::Failure>& failure,
                           const threshold::HoldingPtr&) {
    // Posted, because `done` may use the member.
    core_.keeper.post(
        [done, failure] { done(failure ? std::optional(failure->text) : std::nullopt); });
  };
  begin(outcome, [&](threshold::Ticket ticket) {
    threshold::AdminJob job{ticket, threshold::Ceremony::refresh, wire::to_cbor(order), kPatience};
    if (order.action == wire::Action::reshare) job.kind = threshold::Ceremony::reshare;
    if (order.action == wire::Action::restore) job.kind = threshold::Ceremony::restore;
    for (const wire::StandIn& each : order.stand_ins) {
      job.stand_ins.push_back({each.old_node, each.new_node});
    }
    member_.carry_out(job, unix_time_ms());
  });
}

threshold::Backup Ceremonies::backup() { return member_.backup(kBackupPause, unix_time_ms()); }

void Ceremonies::load_backup(const wire::Order& order, ByteView part) {
  const auto own = std::ranges::find(order.stand_ins, core_.self(), &wire::StandIn::new_node);
  refuse_unless(own != order.stand_ins.end(), Reason::invalid,
                "the order does not name this node as a stand-in");
  refuse_unless(member_.load_backup(part) == own->old_node, Reason::invalid,
                "the order gives this node another node's backup");
}

void Ceremonies::report(wire::Status& status) {
  const threshold::MemberStatus own = member_.status();
  core_.counters.switches = own.switches;
  core_.counters.failed_ceremonies = own.failures;
  status.set_up = own.set_up;
  status.keys_to_reshare = own.keys_to_reshare;
  status.oldest_time = own.oldest ? own.oldest->time : 0;
  const ItemId committee = core_.authority.policy()->history().membership()->committee();
  if (const auto epoch = core_.keys.epoch(committee)) {
    status.epoch_time = epoch->record.version.time;
  }
  if (!own.alarms.empty()) {
    status.alarms.push_back(fmt::format(
        "{} records, among them {}, have 8 uncertified versions: a node withholds its signature; "
        "order a refresh, or replace that node",
        own.alarms.size(), short_hex(own.alarms.front())));
  }
  for (const ItemId& id : own.unfinished | std::views::take(kMaxUnfinishedShown)) {
    status.alarms.push_back(
        fmt::format("the making of a key failed and left a share that is never refreshed: purge {}",
                    to_hex(id)));
  }
  if (own.rolled_back) {
    status.alarms.emplace_back("this node has been rolled back: replace it by a reshare");
  }
  std::erase_if(suspects_, [now = unix_time_ms()](const auto& each) {
    return each.second.last_seen + kSuspicionLife < now;
  });
  for (const auto& [node, suspect] : suspects_) status.suspects.push_back(suspect);
}

void Ceremonies::send(const IdentityKey& to, SecretBytes message, std::optional<Digest> epoch) {
  peers_.send(to, epoch,
              wire::encode_request(0, wire::CeremonyMessage{std::move(message)}).expose());
}

void Ceremonies::store(std::span<const threshold::Row> rows) {
  std::vector<Change> changes;
  changes.reserve(rows.size());
  for (const threshold::Row& row : rows) {
    changes.push_back(
        {Table::protocol, row.key, row.value ? std::optional(row.value->clone()) : std::nullopt});
  }
  core_.rows.write(std::move(changes));
}

void Ceremonies::serve(const ItemId& id, threshold::HoldingPtr holding) {
  if (holding ? !holding->record.is_key() : core_.keys.epoch(id) != nullptr) {
    core_.keys.set_epoch(id, holding);
    peers_.change_epoch(id, holding);
  } else if (holding) {
    core_.keys.hold(std::move(holding));
    life_.arrived(id);
  } else {
    life_.departed(id);
  }
}

wire::Signature Ceremonies::sign(ByteView text) { return core_.opened.identity->sign(text); }

bool Ceremonies::authorises(ByteView encoded, threshold::Ceremony kind,
                            const threshold::Membership& members) try {
  const auto order = wire::from_cbor<wire::Order>(encoded);
  // A refresh also covers keys that are still under an earlier membership.
  if (kind == threshold::Ceremony::refresh) return orders_.allows(order, wire::Action::refresh);
  const bool restores = kind == threshold::Ceremony::restore;
  return order.group == members.hash &&
         orders_.allows(order, restores ? wire::Action::restore : wire::Action::reshare);
} catch (const MalformedCbor&) {
  return false;
}

void Ceremonies::finished(threshold::Ticket ticket,
                          const std::optional<threshold::Failure>& failure,
                          threshold::HoldingPtr key) {
  if (const auto outcome = outcomes_.extract(ticket)) outcome.mapped()(failure, key);
}

void Ceremonies::trouble(const threshold::Failure& failure) {
  log(Severity::warning, "a ceremony failed: " + failure.text);
  if (!failure.culprit || failure.hearsay || !shows_cheating(failure.check)) return;
  const wire::Suspect suspect{*failure.culprit, failure.text, unix_time_ms()};
  if (suspects_.insert_or_assign(suspect.node, suspect).second) {
    core_.audit.record("node", "suspect", failure.text);
  }
}

Bytes Ceremonies::note(const ItemId& id) { return life_.bequest(id); }

void Ceremonies::adopt(const ItemId& id, std::span<const Bytes> notes) { life_.inherit(id, notes); }

}  // namespace qhsm::node
