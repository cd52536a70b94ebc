// Ceremonies among honest nodes.
#include <gtest/gtest.h>

#include "support/expect_rv.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"
#include "threshold/protocol/epoch.hpp"
#include "unit/protocol/operations.hpp"

namespace qhsm::threshold::test {
namespace {

using qhsm::test::rv_of;

// One key of each type that the shape can use.
struct Keys {
  Keys() = default;
  explicit Keys(Cluster& cluster) {
    const Uses uses{.sign = cluster.members().can_do_ecdsa(), .agree = true};
    for (const ItemId& id : {cluster.import(rsa_key()), cluster.generate(Curve::p256, uses),
                             cluster.generate(Curve::ed25519)}) {
      by_id[id] = cluster.holding(1, id)->record.key().public_key;
    }
  }
  bool all_work(Cluster& cluster) const {
    return std::ranges::all_of(by_id, [&](const auto& key) {
      return cluster.agree_on(key.first) && works(cluster, key.first, key.second);
    });
  }
  std::map<ItemId, PublicKey> by_id;
};

bool disk_has(const Machine& machine, const Holding& holding) {
  const SecretBytes secret = holding.secret.open();
  return std::ranges::any_of(machine.disk, [&](const auto& row) {
    return text_of(row.second).find(text_of(secret.expose().last(32))) != std::string::npos;
  });
}

class Shape : public testing::TestWithParam<std::pair<unsigned, unsigned>> {};

TEST_P(Shape, MakesRefreshesAndUsesEveryTypeOfKey) {
  Cluster cluster(GetParam().first, GetParam().second);
  const Keys keys(cluster);
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));
  for (const auto& machine : cluster.machines) EXPECT_TRUE(machine->troubles.empty());
}

INSTANTIATE_TEST_SUITE_P(Ceremony, Shape,
                         testing::Values(std::pair(2, 2), std::pair(2, 3), std::pair(2, 4),
                                         std::pair(3, 3), std::pair(3, 5), std::pair(4, 7),
                                         std::pair(10, 10), std::pair(2, 16), std::pair(5, 11),
                                         std::pair(16, 16)));

TEST(Ceremony, ImportsKeysOfEveryCurve) {
  Cluster cluster(2, 3);
  for (const Curve curve : {Curve::p256, Curve::p384, Curve::ed25519}) {
    const KeyPair pair = curve_key(curve);
    EXPECT_TRUE(works(cluster, cluster.import(pair), pair.public_key));
  }
}

TEST(Ceremony, EachSeedHasItsOwnPlaceInAnEpochSecret) {
  const Membership largest{.k = 5, .nodes = std::vector<IdentityKey>(16)};
  for (const NodeId self : {1, 7, 16}) {
    std::size_t expected = kSeedSize;
    for (const NodeSet& set : seed_sets(largest)) {
      if (std::ranges::find(set, self) == set.end()) continue;
      ASSERT_EQ(seed_offset(set, self, 16), expected);
      expected += kSeedSize;
    }
    EXPECT_EQ(expected, kSeedSize * (1 + 1365));
    EXPECT_EQ(expected, epoch_secret_size(largest));
  }
}

TEST(Ceremony, RefusesKeysThatItCannotHold) {
  const Cluster cluster(2, 2, {.set_up = false});
  const auto split = [&](const KeyPair& pair, const Uses& uses = {.sign = true}) {
    return rv_of([&] { split_key(cluster.members(), kClient, uses, pair, 1, seeded_random); });
  };
  EXPECT_EQ(split(rsa_key(1024, 17)), CKR_OK);
  EXPECT_EQ(split(rsa_key(1024, 3)), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_EQ(split(rsa_key(1024, 13 * 17)), CKR_ATTRIBUTE_VALUE_INVALID);
  KeyPair odd{rsa_key().public_key, SecretBytes(rsa_key().public_key.modulus)};
  EXPECT_EQ(split(odd), CKR_ATTRIBUTE_VALUE_INVALID);  // d = N
  odd.public_key.modulus.resize(96);
  EXPECT_EQ(split(odd), CKR_KEY_SIZE_RANGE);
  EXPECT_EQ(split(curve_key(Curve::p521)), CKR_CURVE_NOT_SUPPORTED);
  EXPECT_EQ(split(curve_key(Curve::p256)), CKR_ATTRIBUTE_VALUE_INVALID);  // ECDSA needs three.
  EXPECT_EQ(split(curve_key(Curve::p256), {.agree = true}), CKR_OK);
  KeyPair mismatched = curve_key(Curve::ed25519);
  mismatched.public_key = curve_key(Curve::ed25519).public_key;
  EXPECT_EQ(split(mismatched), CKR_ATTRIBUTE_VALUE_INVALID);
}

TEST(Refresh, ErasesTheOldSharesSeedsAndEpochKeys) {
  Cluster cluster(2, 3);
  const ItemId id = cluster.import(rsa_key());
  const HoldingPtr share = cluster.holding(2, id), epoch = cluster.epoch(2);
  ASSERT_TRUE(disk_has(cluster.node(2), *share) && disk_has(cluster.node(2), *epoch));
  const Bytes binding = some_bytes(32);
  const Signature proof = prove_epoch(*epoch, binding);
  EXPECT_TRUE(epoch_proven(epoch->record, 2, binding, proof));
  EXPECT_FALSE(epoch_proven(epoch->record, 1, binding, proof));
  EXPECT_FALSE(epoch_proven(epoch->record, 4, binding, proof));
  EXPECT_FALSE(epoch_proven(epoch->record, 2, some_bytes(32), proof));

  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_FALSE(disk_has(cluster.node(2), *share) || disk_has(cluster.node(2), *epoch));
  EXPECT_FALSE(epoch_proven(cluster.epoch(1)->record, 2, binding, proof));
}

TEST(Refresh, RunsOnceAnEpochWithNoFailure) {
  Cluster cluster(2, 3, {.epoch = 1000});
  const Keys keys(cluster);
  const std::uint64_t before = cluster.node(2).member->status().switches;
  cluster.run(20'000);
  for (const auto& machine : cluster.machines) {
    const MemberStatus status = machine->member->status();
    EXPECT_NEAR(static_cast<double>(status.switches - before), 20, 1);
    EXPECT_EQ(status.failures, 0);
    EXPECT_EQ(status.keys, 3);
    EXPECT_GE(status.oldest->time, cluster.now - 1100);
  }
  EXPECT_TRUE(keys.all_work(cluster));
}

TEST(Refresh, KeepsGoingWhenClocksDifferOrJump) {
  Cluster cluster(2, 3, {.epoch = 1000});
  const ItemId id = cluster.generate(Curve::ed25519);
  cluster.node(2).clock_offset = 200'000;
  cluster.node(3).clock_offset = -60'000;
  cluster.run(5000);
  const Version before = cluster.holding(1, id)->record.version;
  const std::uint64_t switches = cluster.node(1).member->status().switches;
  cluster.run(10'000);
  EXPECT_GT(cluster.holding(1, id)->record.version, before);
  EXPECT_NEAR(static_cast<double>(cluster.node(1).member->status().switches - switches), 9, 4);
}

TEST(Refresh, WritesEachKeyTwiceHoweverManyThereAre) {
  Cluster cluster(2, 2, {.batch = 8});
  const KeyPair pair = curve_key(Curve::p256);
  constexpr std::size_t kItems = 96;  // With the epoch record.
  for (std::size_t i = 1; i < kItems; ++i) cluster.import(pair, {.agree = true});
  cluster.node(2).rows_written = 0;
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_GE(cluster.node(2).rows_written, 2 * kItems);
  EXPECT_LE(cluster.node(2).rows_written, 2 * kItems + kItems / 8);  // And a join for each batch.
}

TEST(Refresh, RivalProposersAllFinish) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Cluster cluster(3, 5, {.seed = seed, .batch = 1});
    const ItemId id = cluster.generate(Curve::p256);
    cluster.tap = [](Packet& packet) {
      packet.delay = generator()() % 200;
      return true;
    };
    for (const auto& machine : cluster.machines) {
      machine->member->carry_out({1000, Ceremony::refresh, kOrder, 20'000}, cluster.now);
    }
    for (const auto& machine : cluster.machines) {
      ASSERT_TRUE(cluster.run_until([&] { return machine->outcomes.contains(1000); }));
      EXPECT_EQ(machine->outcomes.at(1000).failure, std::nullopt);
    }
    EXPECT_TRUE(cluster.run_until([&] { return cluster.agree_on(id); }));
  }
}

TEST(Refresh, WaitsForADeadNodeNamesItAndRaisesNoAlarm) {
  Cluster cluster(2, 3, {.epoch = 1000});
  const ItemId id = cluster.import(rsa_key());
  const Version before = cluster.holding(1, id)->record.version;
  cluster.node(3).down = true;
  cluster.run(120'000);
  const std::optional<Failure> failure = cluster.refresh(1, 3000);
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->culprit, cluster.node(3).identity);
  EXPECT_EQ(cluster.holding(1, id)->record.version, before);
  EXPECT_EQ(cluster.node(1).member->status().uncertified, 0);
  EXPECT_TRUE(rsa_with(holdings(cluster, id, {1, 2}), block_below(rsa_key().public_key)));

  cluster.node(3).down = false;
  cluster.node(3).restart();
  EXPECT_TRUE(
      cluster.run_until([&] { return cluster.holding(3, id)->record.version > before; }, 4000));
}

TEST(Refresh, ANodeThatCannotWriteSignsNothing) {
  Cluster cluster(2, 3);
  const Keys keys(cluster);
  cluster.tap = [&](Packet& packet) {
    if (packet.from == 2 && is<DealMessage>(packet)) cluster.node(2).disk_full = true;
    EXPECT_FALSE(packet.from == 2 && is<VoteMessage>(packet));
    return true;
  };
  EXPECT_TRUE(cluster.refresh(1, 2000));
  cluster.tap = {};
  cluster.node(2).disk_full = false;
  EXPECT_TRUE(keys.all_work(cluster));
  EXPECT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));
}

TEST(Refresh, MovesKeysToANewerGenerationOfTheSameNodes) {
  Cluster cluster(2, 3);
  const Keys keys(cluster);
  cluster.regroup(2, {1, 2, 3});
  EXPECT_TRUE(keys.all_work(cluster));
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_EQ(cluster.node(3).member->status().oldest->generation, 2);
  EXPECT_TRUE(keys.all_work(cluster));
}

TEST(Purge, OnOneNodeOrInMidCeremonyHoldsUpNoOtherKey) {
  Cluster cluster(2, 3, {.epoch = 1000});
  const ItemId kept = cluster.generate(Curve::ed25519), purged = cluster.generate(Curve::ed25519);
  cluster.tap = [](Packet& packet) {
    packet.delay = is<DealMessage>(packet) ? 100 : 0;
    return true;
  };
  cluster.node(1).member->carry_out({1000, Ceremony::refresh, kOrder, 5000}, cluster.now);
  cluster.run(50);
  cluster.node(2).member->purge({&purged, 1});
  cluster.run(10'000);
  EXPECT_FALSE(cluster.node(2).disk.contains(to_bytes(purged)));
  EXPECT_EQ(cluster.holding(2, purged), nullptr);
  EXPECT_GE(cluster.holding(2, kept)->record.version.time, cluster.now - 2500);
  EXPECT_FALSE(cluster.node(2).member->status().rolled_back);
}

TEST(Reshare, GrowsShrinksAndReplacesEveryNode) {
  Cluster cluster(2, 3);
  const Keys keys(cluster);
  const std::vector<std::pair<unsigned, std::vector<unsigned>>> steps{
      {3, {1, 2, 3, 4, 5}}, {2, {5, 2, 6}}, {2, {7, 8, 9, 10}}, {2, {1, 2, 3}}};
  for (const auto& [k, machines] : steps) {
    Machine& coordinator = cluster.node(2);
    const auto number =
        std::ranges::find(cluster.machines, &coordinator, &std::unique_ptr<Machine>::get) -
        cluster.machines.begin();
    cluster.regroup(k, machines);
    cluster.await_set_up();
    EXPECT_EQ(coordinator.member->status().keys_to_reshare, 3);
    for (const auto& [id, key] : keys.by_id) EXPECT_TRUE(works(cluster, id, key));
    ASSERT_EQ(cluster.reshare(number + 1), std::nullopt);
    cluster.run(3000);
    EXPECT_TRUE(keys.all_work(cluster));
    for (const auto& machine : cluster.machines) {
      // Its three keys and the newest epoch record, or nothing.
      const bool stays = cluster.members().number_of(machine->identity).has_value();
      EXPECT_EQ(machine->served.size(), stays ? 4 : 0);
      EXPECT_EQ(machine->disk.size(), machine->served.size() + !machine->disk.empty());
    }
    ASSERT_EQ(cluster.refresh(machines[0]), std::nullopt);
  }
  EXPECT_TRUE(keys.all_work(cluster));
}

TEST(Reshare, WidensRsaSharesAsSpecified) {
  Cluster cluster(2, 3);
  const ItemId id = cluster.import(rsa_key(2048));
  EXPECT_EQ(cluster.holding(1, id)->record.key().share_bits(), 2227);
  cluster.regroup(2, {1, 2, 4});
  ASSERT_EQ(cluster.reshare(), std::nullopt);
  EXPECT_EQ(cluster.holding(1, id)->record.key().share_bits(), 2227 + 183);
  EXPECT_EQ(cluster.holding(1, id)->record.key().scale, Bytes{6 * 6 * 6});
  EXPECT_TRUE(works(cluster, id, rsa_key(2048).public_key));
}

TEST(Reshare, GoesAroundADeadNodeWhichErasesWhenItReturns) {
  Cluster cluster(2, 3);
  const Keys keys(cluster);
  const ItemId first = keys.by_id.begin()->first;
  cluster.machine(1).notes[first] = {'a'};
  cluster.machine(3).notes[first] = {'a'};
  cluster.machine(2).down = true;
  cluster.regroup(2, {4, 5, 6});
  ASSERT_EQ(cluster.reshare(), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));
  EXPECT_EQ(cluster.machine(5).notes[first], (Bytes{'a', 'a'}));

  cluster.machine(2).down = false;
  cluster.machine(2).restart();
  EXPECT_EQ(cluster.machine(2).served.size(), 4);
  cluster.run(5000);
  EXPECT_TRUE(cluster.machine(2).served.empty());
}

TEST(Reshare, DoesNotTurnToADeadDealerBecauseALiveOneWasNotReady) {
  Cluster cluster(2, 3);
  const ItemId id = cluster.generate(Curve::ed25519);
  cluster.machine(3).down = true;
  cluster.regroup(2, {2, 4, 5});
  const Millis start = cluster.now;
  ASSERT_EQ(cluster.reshare(1), std::nullopt);
  EXPECT_LT(cluster.now - start, 1000);
  EXPECT_TRUE(cluster.agree_on(id));
  for (const auto& machine : cluster.machines) EXPECT_TRUE(machine->troubles.empty());
}

TEST(Reshare, RefusesAShapeThatAnEcdsaKeyCannotUseBeforeMovingAny) {
  Cluster cluster(2, 3, {.batch = 1});
  const Keys keys(cluster);
  cluster.regroup(3, {1, 2, 3, 4});
  EXPECT_EQ(cluster.reshare()->check, Check::unusable_shape);
  EXPECT_EQ(cluster.machine(1).member->status().keys_to_reshare, 3);
  for (const auto& [id, key] : keys.by_id) EXPECT_TRUE(works(cluster, id, key));
}

TEST(Restore, BringsKeysBackAfterEveryNodeIsLost) {
  Cluster cluster(2, 3, {.epoch = 1000});
  const Keys keys(cluster);
  const ItemId first = keys.by_id.begin()->first;
  cluster.machine(3).notes[first] = {'n'};
  const Backup stale = cluster.machine(1).member->backup(0, cluster.now);
  cluster.run(2000);
  const Backup one = cluster.machine(1).member->backup(5000, cluster.now);
  cluster.run(3000);
  const Backup three = cluster.machine(3).member->backup(5000, cluster.now);
  EXPECT_EQ(one.contents, three.contents);
  EXPECT_NE(one.contents, stale.contents);
  EXPECT_EQ(one.keys, 3);
  const SecretBytes seeds = cluster.epoch(1)->secret.open();
  for (std::size_t at = 0; at < seeds.size(); at += kSeedSize) {
    EXPECT_EQ(
        text_of(one.parts.at(0).expose()).find(text_of(seeds.expose().subspan(at, kSeedSize))),
        std::string::npos);
  }

  for (const auto& machine : cluster.machines) machine->down = true;
  cluster.regroup(3, {4, 5, 6, 7, 8});
  const auto load = [&](unsigned machine, const Backup& backup) {
    return StandIn{cluster.machine(machine).member->load_backup(backup.parts.at(0).expose()),
                   cluster.machine(machine).identity};
  };
  EXPECT_EQ(cluster.restore(7, {load(7, three)})->check, Check::node_set);
  EXPECT_TRUE(cluster.restore(7, {load(7, three), load(5, stale)}));
  ASSERT_EQ(cluster.restore(7, {load(7, three), load(5, one)}), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));
  EXPECT_EQ(cluster.machine(4).notes[first], Bytes{'n'});
}

// The sample has [backup, rows] for each node of a default Cluster(2, 3) with three throwaway keys,
// caught in mid-refresh. Every later release must read it, so never write it anew.
TEST(Formats, TheFirstRowsAndBackupsStillOpen) {
  const std::string sample = qhsm::test::read_file(qhsm::test::required_env("QHSM_TEST_SOURCE") +
                                                   "/tests/unit/protocol/samples/format-1.cbor");
  Cluster cluster(2, 3, {.set_up = false});
  cluster.now += 60'000;
  CborReader in(bytes_of(sample));
  in.array_of(3);
  std::vector<ByteView> backups;
  for (const auto& machine : cluster.machines) {
    in.array_of(2);
    backups.push_back(in.bytes());
    for (std::size_t left = in.array(); left > 0; --left) {
      in.array_of(2);
      const Bytes key = to_bytes(in.bytes());
      machine->disk[key] = to_bytes(in.bytes());
    }
    machine->restart();
  }
  EXPECT_EQ(cluster.node(1).member->status().uncertified, 4);
  Keys keys;
  for (const auto& [id, holding] : cluster.node(1).served) {
    if (holding->record.is_key()) keys.by_id[id] = holding->record.key().public_key;
  }
  ASSERT_EQ(keys.by_id.size(), 3);
  EXPECT_TRUE(keys.all_work(cluster));
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));

  for (const auto& machine : cluster.machines) machine->down = true;
  cluster.regroup(2, {4, 5, 6});
  std::vector<StandIn> stand_ins;
  for (const NodeId node : {1, 2}) {
    stand_ins.push_back(
        {cluster.node(node).member->load_backup(backups[node]), cluster.node(node).identity});
  }
  ASSERT_EQ(cluster.restore(4, stand_ins), std::nullopt);
  EXPECT_TRUE(keys.all_work(cluster));
}

TEST(Restore, RefusesADamagedBackup) {
  Cluster cluster(2, 2);
  cluster.generate(Curve::ed25519);
  const Bytes part = to_bytes(cluster.node(1).member->backup(0, cluster.now).parts.at(0).expose());
  // All but the share, which the dealing's check covers, and the empty note after it.
  for (std::size_t at = 0; at < part.size() - 33; at += 3) {
    Bytes damaged = part;
    damaged[at] ^= 1;
    EXPECT_THROW(cluster.node(2).member->load_backup(damaged), Error) << at;
  }
}

}  // namespace
}  // namespace qhsm::threshold::test
