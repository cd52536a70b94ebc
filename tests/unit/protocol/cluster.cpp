#include "unit/protocol/cluster.hpp"

#include <sodium.h>

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold::test {
namespace {

constexpr Millis kTick = 50;

// Not a std::exception, so that nothing in the member can tidy up after it.
struct Crash {};

void must_succeed(const std::optional<Failure>& failure) {
  if (failure) throw std::runtime_error(failure->text);
}

}  // namespace

std::mt19937_64& generator() {
  static std::mt19937_64 engine;
  return engine;
}

void seeded_random(std::string_view, ByteView, std::initializer_list<ByteView>, MutableBytes out) {
  const std::array<std::uint64_t, 4> seed{generator()(), generator()()};
  randombytes_buf_deterministic(out.data(), out.size(),
                                reinterpret_cast<const unsigned char*>(seed.data()));
}

Bytes some_bytes(std::size_t size) {
  Bytes bytes(size);
  if (size > 0) seeded_random("", {}, {}, bytes);
  return bytes;
}

bool chance(double probability) { return std::bernoulli_distribution(probability)(generator()); }

Verdict verdict_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Abort& abort) {
    return fails(abort.check(), abort.culprit());
  }
}

Machine::Machine(Cluster& cluster, unsigned number) : cluster_(cluster), number_(number) {
  crypto_sign_seed_keypair(identity.data(), signing_key_.data(), some_bytes(32).data());
  restart();
}

void Machine::restart() {
  served.clear();
  member = std::make_unique<Member>(MemberSettings{.identity = identity,
                                                   .random = seeded_random,
                                                   .epoch = cluster_.options.epoch,
                                                   .batch = cluster_.options.batch},
                                    *this);
  for (const MembershipPtr& members : cluster_.history) member->add_membership(members);
  for (const auto& [key, value] : disk) member->load(key, value, cluster_.now + clock_offset);
}

void Machine::call(const std::function<void(Member&)>& action) {
  if (down) return;
  try {
    action(*member);
  } catch (const Crash&) {
    ++crashes;
    restart();
  } catch (const std::system_error&) {
    if (!disk_full) throw;
  }
}

HoldingPtr Machine::holding(const ItemId& id) const {
  const auto found = served.find(id);
  return found == served.end() ? nullptr : found->second;
}

bool Machine::has_stored(const Record& record) const {
  const auto row = disk.find(to_bytes(record.id));
  CborWriter out;
  write(out, record);
  return row != disk.end() && text_of(row->second).find(text_of(out.view())) != std::string::npos;
}

bool Machine::complained(Check check, const std::optional<IdentityKey>& culprit) const {
  return std::ranges::any_of(troubles, [&](const Failure& failure) {
    return failure.check == check && failure.culprit == culprit;
  });
}

void Machine::maybe_crash() {
  if (crash_in && (*crash_in)-- == 0) {
    crash_in.reset();
    throw Crash{};
  }
}

void Machine::send(const IdentityKey& to, SecretBytes message, std::optional<Digest> epoch) {
  maybe_crash();
  cluster_.post({number_, cluster_.machine(to).number_, to_bytes(message.expose()), epoch});
}

void Machine::store(std::span<const Row> rows) {
  maybe_crash();
  if (disk_full) throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
  for (const Row& row : rows) {
    if (row.value) {
      disk[row.key] = to_bytes(row.value->expose());
    } else {
      disk.erase(row.key);
    }
  }
  rows_written += rows.size();
  maybe_crash();
}

void Machine::serve(const ItemId& id, HoldingPtr holding) {
  if (!holding) {
    served.erase(id);
    return;
  }
  served[id] = holding;
  if (cluster_.on_serve) cluster_.on_serve(*this, holding);
}

Signature Machine::sign(ByteView text) {
  Signature signature;
  crypto_sign_detached(signature.data(), nullptr, text.data(), text.size(), signing_key_.data());
  return signature;
}

bool Machine::authorises(ByteView order, Ceremony, const Membership&) {
  return same_bytes(order, kOrder);
}

void Machine::finished(Ticket ticket, const std::optional<Failure>& failure, HoldingPtr key) {
  if (!outcomes.try_emplace(ticket, Outcome{failure, std::move(key)}).second) {
    throw std::logic_error("a request was finished twice");
  }
}

void Machine::adopt(const ItemId& id, std::span<const Bytes> given) {
  notes[id].clear();
  for (const Bytes& one : given) notes[id] = concat({notes[id], one});
}

Cluster::Cluster(unsigned k, unsigned n, const ClusterOptions& given) : options(given) {
  generator().seed(options.seed);
  regroup(k, all_nodes(n));
  if (options.set_up) await_set_up();
}

Machine& Cluster::machine(const IdentityKey& identity) {
  for (const auto& candidate : machines) {
    if (candidate->identity == identity) return *candidate;
  }
  throw std::logic_error("no such machine");
}

void Cluster::regroup(unsigned k, const std::vector<unsigned>& numbers) {
  Membership next{sha512(some_bytes(8)), history.size() + 1, history.size() + 1, k};
  for (const unsigned number : numbers) {
    while (machines.size() < number) {
      machines.push_back(std::make_unique<Machine>(*this, machines.size() + 1));
    }
    next.nodes.push_back(machine(number).identity);
  }
  if (!history.empty() && members().k == k && members().nodes == next.nodes) {
    next.since = members().since;
  }
  history.push_back(std::make_shared<const Membership>(next));
  for (const auto& each : machines) {
    each->call([&](Member& member) { member.add_membership(history.back()); });
  }
}

void Cluster::post(Packet packet) {
  if (!tap || tap(packet)) post_untapped(std::move(packet));
}

void Cluster::post_untapped(Packet packet) {
  const Millis due = now + packet.delay;
  in_flight_.emplace(due, std::move(packet));
}

std::vector<Packet> Cluster::inject(unsigned from, unsigned to, const CeremonyMessage& message) {
  std::vector<Packet> sent;
  const auto earlier = std::exchange(tap, [&](Packet& packet) {
    sent.push_back(packet);
    return false;
  });
  machine(to).member->receive(machine(from).identity, std::nullopt, encode(message).expose(), now);
  tap = earlier;
  return sent;
}

void Cluster::deliver_due() {
  while (!in_flight_.empty() && in_flight_.begin()->first <= now) {
    const Packet packet = std::move(in_flight_.extract(in_flight_.begin()).mapped());
    Machine& receiver = machine(packet.to);
    receiver.call([&](Member& member) {
      member.receive(machine(packet.from).identity, packet.epoch, packet.bytes,
                     now + receiver.clock_offset);
    });
  }
}

bool Cluster::run_until(const std::function<bool()>& done, Millis limit) {
  const Millis end = now + limit;
  for (deliver_due(); !done(); deliver_due()) {
    if (now >= end) return false;
    now += kTick;
    for (const auto& each : machines) {
      each->call([&](Member& member) { member.tick(now + each->clock_offset); });
    }
  }
  return true;
}

void Cluster::run(Millis duration) {
  run_until([] { return false; }, duration);
}

bool Cluster::agree_on(const ItemId& id) {
  const HoldingPtr first = holding(1, id);
  return first && first->members->since == members().since &&
         std::ranges::all_of(all_nodes(members().n()), [&](NodeId number) {
           return holding(number, id) && holding(number, id)->hash == first->hash;
         });
}

void Cluster::await_set_up() {
  if (!run_until([&] { return agree_on(members().committee()); })) {
    throw std::runtime_error("set-up did not finish");
  }
}

std::optional<Failure> Cluster::create(const Creation& creation, const IdentityKey& client) {
  const Ticket ticket = ++tickets_;
  const NodeSet nodes = all_nodes(creation.requests.size());
  for (const NodeId number : nodes) {
    node(number).call([&](Member& member) {
      member.create(ticket, client, creation.requests[number - 1].expose(),
                    now + node(number).clock_offset);
    });
  }
  const auto answered = [&](NodeId number) { return node(number).outcomes.contains(ticket); };
  run_until([&] { return std::ranges::all_of(nodes, answered); }, 15'000);
  for (const NodeId number : nodes) {
    if (!answered(number)) continue;
    const Machine::Outcome& outcome = node(number).outcomes.at(ticket);
    if (outcome.failure) return outcome.failure;
    creation.accept(*outcome.key, members());
  }
  if (std::ranges::all_of(nodes, answered)) return std::nullopt;
  return Failure{Check::timeout, {}, "a node did not answer"};
}

std::optional<Failure> Cluster::carry_out(unsigned by, Ceremony kind, Millis patience,
                                          const std::vector<StandIn>& stand_ins) {
  Machine& asked = machine(by);
  const Ticket ticket = ++tickets_;
  const unsigned crashes = asked.crashes;
  asked.call([&](Member& member) {
    member.carry_out({ticket, kind, kOrder, patience, stand_ins}, now + asked.clock_offset);
  });
  run_until([&] { return asked.outcomes.contains(ticket) || asked.crashes != crashes; }, 600'000);
  if (!asked.outcomes.contains(ticket)) return Failure{Check::timeout, {}, "no answer"};
  return asked.outcomes.at(ticket).failure;
}

std::optional<Failure> Cluster::refresh(unsigned by, Millis patience) {
  return carry_out(by, Ceremony::refresh, patience);
}

std::optional<Failure> Cluster::reshare(unsigned by, Millis patience) {
  return carry_out(by, Ceremony::reshare, patience);
}

std::optional<Failure> Cluster::restore(unsigned by, const std::vector<StandIn>& stand_ins) {
  return carry_out(by, Ceremony::restore, 30'000, stand_ins);
}

ItemId Cluster::import(const KeyPair& pair, const Uses& uses) {
  const Creation creation = split_key(members(), kClient, uses, pair, now, seeded_random);
  must_succeed(create(creation));
  return creation.expected.id;
}

ItemId Cluster::generate(Curve curve, const Uses& uses) {
  const Creation creation = propose_key(members(), kClient, uses, curve, now, seeded_random);
  must_succeed(create(creation));
  return creation.expected.id;
}

}  // namespace qhsm::threshold::test
