// Seeded runs of the real state machine over a network that drops, delays and repeats, with crashes
// and a cheater. Whenever any node switches, every member must have that version on its disk.
#include <gtest/gtest.h>

#include "support/process.hpp"
#include "unit/protocol/operations.hpp"

namespace qhsm::threshold::test {
namespace {

class Simulation {
 public:
  Simulation(unsigned k, unsigned n, const ClusterOptions& options) : cluster(k, n, options) {
    cluster.on_serve = [this](Machine&, const HoldingPtr& holding) { check_held_by_all(*holding); };
  }

  void add(const Creation& creation) {
    const ItemId& id = creation.expected.id;
    cluster.create(creation);
    // A client that has the certificate from even one node counts on the key.
    for (const auto& machine : cluster.machines) {
      if (const HoldingPtr held = machine->holding(id)) keys[id] = held->record.key().public_key;
    }
  }
  void generate(Curve curve) {
    const Uses uses{.sign = curve == Curve::ed25519 || cluster.members().can_do_ecdsa(),
                    .agree = !cluster.members().can_do_ecdsa()};
    add(propose_key(cluster.members(), kClient, uses, curve, cluster.now, seeded_random));
  }
  void import_rsa() {
    add(split_key(cluster.members(), kClient, kAllUses, rsa_key(), cluster.now, seeded_random));
  }

  // Machines 1 to 3 are backed up and wiped, and 4 to 6 are set up in their place.
  void lose_every_node() {
    for (const auto& machine : cluster.machines) {
      backups_.push_back(machine->member->backup(0, cluster.now));
      machine->disk.clear();
      machine->restart();
    }
    cluster.regroup(2, {4, 5, 6});
    cluster.await_set_up();
  }
  std::optional<Failure> restore() {
    std::vector<StandIn> stand_ins;
    for (const NodeId node : {1, 2}) {
      Machine& machine = cluster.node(node);
      stand_ins.push_back(
          {machine.member->load_backup(backups_[node].parts[0].expose()), machine.identity});
    }
    return cluster.restore(4, stand_ins);
  }

  // Ends the faults. The group must then settle, with every key as it was.
  void heal_and_check() {
    cluster.tap = {};
    for (const auto& machine : cluster.machines) machine->crash_in.reset();
    cluster.run(2500);
    for (unsigned number = 1; number <= cluster.machines.size(); ++number) {
      if (cluster.machine(number).member->status().keys_to_reshare > 0) {
        ASSERT_EQ(cluster.reshare(number), std::nullopt);
      }
    }
    unsigned member = 1;
    while (!cluster.members().number_of(cluster.machine(member).identity)) ++member;
    ASSERT_EQ(cluster.refresh(member), std::nullopt);
    ASSERT_TRUE(cluster.run_until([&] {
      return cluster.agree_on(cluster.members().committee()) &&
             std::ranges::all_of(keys,
                                 [&](const auto& key) { return cluster.agree_on(key.first); });
    }));
    for (const auto& [id, public_key] : keys) EXPECT_TRUE(works(cluster, id, public_key));
    for (const auto& machine : cluster.machines)
      EXPECT_FALSE(machine->member->status().rolled_back);
  }

  Cluster cluster;
  std::map<ItemId, PublicKey> keys;
  std::set<Signature> certificates;

 private:
  void check_held_by_all(const Holding& holding) {
    certificates.insert(holding.certificate->signatures.front());
    // A superseded committee's epoch record is erased on purpose.
    if (!holding.record.is_key() && holding.members->since != cluster.members().since) return;
    Version& highest = highest_[holding.record.id];
    if (holding.record.version < highest) return;
    highest = holding.record.version;
    for (const IdentityKey& member : holding.members->nodes) {
      EXPECT_TRUE(cluster.machine(member).has_stored(holding.record));
    }
  }

  std::map<ItemId, Version> highest_;
  std::vector<Backup> backups_;
};

// One node damages or withholds some of what it sends, and replays old messages.
bool cheat(Cluster& cluster, Packet& packet, std::vector<Packet>& seen) {
  seen.push_back(packet);
  if (is<VoteMessage>(packet) && chance(0.1)) return false;
  if (chance(0.03)) packet.bytes[generator()() % packet.bytes.size()] ^= 1 << generator()() % 8;
  if (chance(0.05)) {
    Packet replay = seen[generator()() % seen.size()];
    replay.epoch = packet.epoch;
    replay.to = packet.to;
    cluster.post_untapped(replay);
  }
  return true;
}

std::size_t run_with_faults(std::uint64_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  constexpr std::array<std::pair<unsigned, unsigned>, 6> kShapes{
      {{2, 3}, {2, 2}, {2, 3}, {2, 4}, {2, 3}, {3, 5}}};
  const auto [k, n] = kShapes[seed % kShapes.size()];
  Simulation run(k, n, {.seed = seed, .epoch = 1000, .batch = 1 + seed % 3});
  Cluster& cluster = run.cluster;
  seed % 4 == 0 ? run.import_rsa() : run.generate(Curve::p256);

  const unsigned cheater = seed % 2 == 0 ? 0 : 1 + generator()() % n;
  std::vector<Packet> seen;
  cluster.tap = [&](Packet& packet) {
    if (chance(0.05)) return false;
    if (chance(0.2)) packet.delay = generator()() % (chance(0.05) ? 12'000 : 300);
    if (chance(0.03)) cluster.post_untapped(packet);
    return packet.from != cheater || cheat(cluster, packet, seen);
  };
  for (int step = 0; step < 20; ++step) {
    cluster.machine(1 + generator()() % cluster.machines.size()).crash_in = generator()() % 40;
    if (step == 5) run.generate(seed % 5 == 0 ? Curve::ed25519 : Curve::p256);
    if (step == 12 && seed % 3 != 0) {
      std::vector<unsigned> machines = all_nodes(n);
      machines[generator()() % n] = n + 1;
      cluster.regroup(k, machines);
      cluster.reshare(1 + generator()() % n, 5000);
    }
    cluster.run(1500);
  }
  run.heal_and_check();
  return run.certificates.size();
}

TEST(Simulation, ThousandsOfCeremoniesWithFaultsLoseNoKey) {
  const std::size_t wanted = qhsm::test::long_mode() ? 40'000 : 2000;
  std::size_t certified = 0;
  for (std::uint64_t seed = 0; certified < wanted && !HasFailure(); ++seed) {
    certified += run_with_faults(seed);
  }
}

class CrashAtEachStep : public testing::TestWithParam<Ceremony> {};

TEST_P(CrashAtEachStep, OfEachNodeLosesNoKey) {
  const Ceremony kind = GetParam();
  unsigned crashes = 0;
  for (unsigned victim = 1; victim <= (kind == Ceremony::reshare ? 4 : 3); ++victim) {
    for (unsigned step = 0; !HasFailure(); ++step) {
      SCOPED_TRACE("machine " + std::to_string(victim) + ", step " + std::to_string(step));
      Simulation run(2, 3, {.seed = step, .set_up = kind != Ceremony::set_up});
      Cluster& cluster = run.cluster;
      if (kind >= Ceremony::refresh) run.generate(Curve::p256);
      if (kind == Ceremony::restore) run.lose_every_node();
      if (kind == Ceremony::reshare) {
        cluster.regroup(2, {2, 3, 4});
        cluster.await_set_up();
      }
      Machine& crashing = cluster.machine(victim + (kind == Ceremony::restore ? 3 : 0));
      crashing.crash_in = step;
      if (kind == Ceremony::set_up) cluster.await_set_up();
      if (kind == Ceremony::import) run.import_rsa();
      if (kind == Ceremony::generate) run.generate(Curve::p256);
      if (kind == Ceremony::refresh) cluster.refresh();
      if (kind == Ceremony::reshare) cluster.reshare();
      if (kind == Ceremony::restore) run.restore();
      if (crashing.crashes == 0) break;
      ++crashes;
      // A crash drops the backup that a node had loaded, so the operator runs the restore again.
      if (kind == Ceremony::restore) {
        ASSERT_EQ(run.restore(), std::nullopt);
      }
      run.heal_and_check();
    }
  }
  EXPECT_GE(crashes, 18);  // At the least, each node's two writes and two votes.
}

INSTANTIATE_TEST_SUITE_P(Simulation, CrashAtEachStep,
                         testing::Values(Ceremony::set_up, Ceremony::import, Ceremony::generate,
                                         Ceremony::refresh, Ceremony::reshare, Ceremony::restore));

}  // namespace
}  // namespace qhsm::threshold::test
