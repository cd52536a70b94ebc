// Each check of the ceremonies, tripped by a node or a client that cheats.
#include <gtest/gtest.h>

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "unit/protocol/operations.hpp"

namespace qhsm::threshold::test {
namespace {

using Edit = std::function<void(Dealing&)>;

std::function<bool(Packet&)> dealing_from(unsigned from, const Edit& edit, std::size_t item = 0,
                                          unsigned to = 0) {
  return editing<DealMessage>(
      from, [=](DealMessage& message) { edit(message.dealings.at(item)); }, to);
}

void flip_value(Dealing& dealing) {
  dealing.value.expose_for_write()[dealing.value.size() / 2] ^= 1;
}
void fill_value(Dealing& dealing) { std::ranges::fill(dealing.value.expose_for_write(), 0xFF); }

// Three nodes with one key.
class OneKey : public testing::Test {
 protected:
  void hold(const KeyPair& pair) {
    public_key = pair.public_key;
    id = cluster.import(pair);
    version = cluster.holding(1, id)->record.version;
  }

  // `victim` names `cheater`, signs nothing, and the key is as it was.
  void expect_caught(const std::optional<Failure>& failure, Check check, unsigned cheater = 3,
                     unsigned victim = 1) {
    EXPECT_TRUE(failure);
    EXPECT_TRUE(cluster.machine(victim).complained(check, cluster.machine(cheater).identity))
        << describe(check);
    EXPECT_EQ(cluster.machine(victim).member->status().uncertified, 0);
    expect_unchanged();
  }
  void expect_unchanged() {
    for (const auto& machine : cluster.machines) {
      const HoldingPtr held = machine->holding(id);
      EXPECT_TRUE(!held || held->record.version == version);
      machine->troubles.clear();
    }
    EXPECT_TRUE(works(cluster, id, public_key));
  }
  void expect_refresh_caught(const Edit& edit, Check check, std::size_t item = 0) {
    cluster.tap = dealing_from(3, edit, item);
    expect_caught(cluster.refresh(1, 100), check);
  }

  Cluster cluster{2, 3};
  PublicKey public_key;
  ItemId id{};
  Version version;
};

using CheatingDealer = OneKey;

TEST_F(CheatingDealer, InAnRsaRefresh) {
  hold(rsa_key());
  expect_refresh_caught(flip_value, Check::value);
  expect_refresh_caught(fill_value, Check::value_range);
  expect_refresh_caught([](Dealing& d) { d.value.resize(1 << 20); }, Check::value_range);
  expect_refresh_caught([](Dealing& d) { d.commitments.push_back(d.commitments[0]); },
                        Check::commitment_count);
  expect_refresh_caught([](Dealing& d) { d.commitments.clear(); }, Check::commitment_count);
  expect_refresh_caught([&](Dealing& d) { d.commitments[0] = public_key.modulus; }, Check::residue);
  expect_refresh_caught([](Dealing& d) { std::ranges::fill(d.commitments[0], 0); }, Check::residue);
}

TEST_F(CheatingDealer, WithAValueThatMatchesButIsTooLarge) {
  hold(rsa_key());
  const KeyRecord key = cluster.holding(1, id)->record.key();
  const auto group = dealing_group(key, 2);
  Bytes bytes((key.coefficient_bits + 8) / 8 + 1);
  bytes[0] = 1 << (key.coefficient_bits + 8) % 8;  // 2^(A+4k), which is f(1) for that coefficient.
  const Number c = Number::from_bytes(bytes);
  cluster.tap = dealing_from(3, [&](Dealing& d) { d = {{group->commit(c)}, group->encode(c)}; });
  expect_caught(cluster.refresh(1, 100), Check::value_range);
}

TEST_F(CheatingDealer, ThatOnlyOneNodeCatchesIsHearsayToTheRest) {
  hold(curve_key(Curve::p256));
  cluster.tap = dealing_from(3, flip_value, 0, 2);
  const std::optional<Failure> failure = cluster.refresh(1, 10);
  EXPECT_EQ(failure->text, "node 3: a dealt value does not match its commitments, says node 2");
  EXPECT_TRUE(failure->hearsay);
  EXPECT_FALSE(cluster.node(2).troubles.at(0).hearsay);
}

TEST_F(CheatingDealer, InACurveRefresh) {
  hold(curve_key(Curve::p256));
  expect_refresh_caught(flip_value, Check::value);
  expect_refresh_caught(fill_value, Check::scalar_range);
  expect_refresh_caught([](Dealing& d) { d.commitments[0].back() ^= 1; }, Check::point);
  expect_refresh_caught([](Dealing& d) { d.commitments[0].clear(); }, Check::point);
  expect_refresh_caught([](Dealing& d) { d.commitments[0] = {0}; }, Check::point);
  // A sound dealing of one, not zero, which would shift the key.
  const auto group = dealing_group(cluster.holding(1, id)->record.key(), 2);
  expect_refresh_caught(
      [&](Dealing& d) {
        d.value = group->encode(
            group->multiply_add(group->decode_share(d.value.expose()), 1, Number::of(1)));
      },
      Check::value);
}

TEST_F(CheatingDealer, WithAnEdwardsPointOutsideTheSubgroup) {
  hold(curve_key(Curve::ed25519));
  const PrimeGroup& group = PrimeGroup::of(Curve::ed25519);
  const Bytes order_two = *from_hex("ec" + std::string(60, 'f') + "7f");
  const Bytes order_four(32);
  for (const Bytes& small : {order_two, order_four}) {
    expect_refresh_caught([&](Dealing& d) { d.commitments[0] = small; }, Check::point);
    expect_refresh_caught(
        [&](Dealing& d) {
          d.commitments[0] =
              (Point::decode(group, d.commitments[0]) + Point::decode_trusted(group, small))
                  .encode();
        },
        Check::point);
  }
}

TEST_F(CheatingDealer, WithSeedsOrAnEpochKey) {
  hold(curve_key(Curve::p256));

  expect_refresh_caught([](Dealing& d) { d.commitments[0] = Bytes(32); }, Check::point, 1);
  expect_refresh_caught([](Dealing& d) { d.commitments.emplace_back(64); }, Check::commitment_count,
                        1);
  cluster.tap = dealing_from(1, flip_value, 1);
  expect_caught(cluster.refresh(1, 100), Check::seed, 1, 2);
  cluster.tap = dealing_from(1, [](Dealing& d) { d.value = {}; }, 1);
  expect_caught(cluster.refresh(1, 100), Check::seed, 1, 2);
}

TEST_F(CheatingDealer, ThatShowsEachNodeOtherCommitmentsGetsNoCertificate) {
  hold(curve_key(Curve::p256));
  const auto group = dealing_group(cluster.holding(1, id)->record.key(), 2);
  const Number c = Number::of(7);
  cluster.tap =
      dealing_from(3, [&](Dealing& d) { d = {{group->commit(c)}, group->encode(c)}; }, 0, 1);
  EXPECT_EQ(cluster.refresh(1, 100)->check, Check::other_records);
  expect_unchanged();
}

TEST_F(CheatingDealer, WithNoEpochProofOrAnOldOneIsNotHeard) {
  const Digest stolen = cluster.epoch(3)->hash;
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  hold(curve_key(Curve::p256));
  for (const std::optional<Digest>& proved : {std::optional<Digest>(), std::optional(stolen)}) {
    cluster.tap = [&](Packet& packet) {
      if (is<DealMessage>(packet)) {
        EXPECT_EQ(packet.epoch, cluster.epoch(1)->hash);
      }
      if (packet.from == 3) packet.epoch = proved;
      return true;
    };
    expect_caught(cluster.refresh(1, 12'000), Check::timeout);
    EXPECT_TRUE(cluster.create(propose_key(cluster.members(), kClient, kAllUses, Curve::ed25519,
                                           cluster.now, seeded_random)));
  }
}

TEST_F(CheatingDealer, InAGeneration) {
  hold(curve_key(Curve::p256));
  const auto generate = [&] {
    return cluster.create(
        propose_key(cluster.members(), kClient, kAllUses, Curve::p256, cluster.now, seeded_random));
  };
  cluster.tap = dealing_from(3, [](Dealing& d) { d.attachment.back() ^= 1; });
  expect_caught(generate(), Check::proof);
  cluster.tap = dealing_from(3, [](Dealing& d) { d.attachment.clear(); });
  expect_caught(generate(), Check::proof);

  // Another node's whole dealing, and then its own from an earlier proposal.
  for (const unsigned source : {2, 3}) {
    Dealing copy;
    const auto keep = dealing_from(
        source, [&](Dealing& d) { copy = {d.commitments, d.value.clone(), d.attachment}; }, 0, 1);
    const auto use = dealing_from(
        3, [&](Dealing& d) { d = {copy.commitments, copy.value.clone(), copy.attachment}; }, 0, 1);
    cluster.tap = keep;
    if (source == 3) {
      ASSERT_EQ(generate(), std::nullopt);
    }
    cluster.tap = [&](Packet& packet) { return (source == 3 || keep(packet)) && use(packet); };
    expect_caught(generate(), Check::proof);
  }
}

TEST_F(CheatingDealer, InAReshare) {
  const KeyPair edwards = curve_key(Curve::ed25519);
  for (const auto& [pair, newcomer] : {std::pair(&rsa_key(), 4U), {&edwards, 5}}) {
    hold(*pair);
    cluster.regroup(2, {2, 3, newcomer});
    cluster.await_set_up();
    cluster.tap = dealing_from(3, [](Dealing& d) { d.commitments[0] = d.commitments[1]; });
    expect_caught(cluster.reshare(3, 100), Check::constant_term, 3, 2);
    cluster.tap = dealing_from(3, flip_value);
    expect_caught(cluster.reshare(3, 100), Check::value, 3, 2);
    cluster.tap = {};
    ASSERT_EQ(cluster.reshare(3), std::nullopt);
  }
}

TEST_F(CheatingDealer, IsLeftOutOfTheNextReshare) {
  hold(rsa_key());
  cluster.regroup(2, {4, 5, 6});
  cluster.tap = dealing_from(2, flip_value);
  ASSERT_EQ(cluster.reshare(1), std::nullopt);
  EXPECT_TRUE(cluster.machine(1).complained(Check::value, cluster.machine(2).identity));
  EXPECT_TRUE(cluster.run_until([&] { return cluster.agree_on(id); }));
  EXPECT_TRUE(works(cluster, id, public_key));
}

using CheatingVoter = OneKey;

TEST_F(CheatingVoter, WithABadSignatureGetsNoCertificateFromOthers) {
  hold(curve_key(Curve::p256));
  const auto spoil = editing<VoteMessage>(3, [](VoteMessage& vote) { vote.signature[9] ^= 1; });
  cluster.tap = [&](Packet& packet) { return !is<RecordsMessage>(packet) && spoil(packet); };
  EXPECT_TRUE(cluster.refresh(1, 40));
  EXPECT_TRUE(cluster.machine(1).complained(Check::vote, cluster.machine(3).identity));
  EXPECT_EQ(cluster.holding(1, id)->record.version, version);
}

TEST_F(CheatingVoter, ThatHoardsCertificatesRaisesTheAlarmAndDestroysNothing) {
  cluster.options.epoch = 1000;
  for (const auto& machine : cluster.machines) machine->restart();
  hold(curve_key(Curve::p256));
  // Node 3 collects everyone's signatures, keeps its own back, and starts again from its old disk.
  const Machine::Disk disk = cluster.machine(3).disk;
  std::vector<CertifiedRecord> hoard;
  cluster.tap = [&](Packet& packet) {
    return packet.from != 3 || !(is<VoteMessage>(packet) || is<RecordsMessage>(packet));
  };
  const auto alarmed = [&] { return cluster.node(1).member->status().alarms.size() == 2; };
  for (int round = 0; round < 20 && !alarmed(); ++round) {
    cluster.run_until([&] { return cluster.holding(3, id)->record.version > version; }, 15'000);
    hoard.push_back(*cluster.holding(3, id));
    cluster.machine(3).disk = disk;
    cluster.machine(3).restart();
  }
  ASSERT_TRUE(alarmed());
  cluster.tap = {};
  cluster.run(30'000);
  EXPECT_TRUE(cluster.node(3).complained(Check::uncertified_limit, cluster.node(1).identity));
  EXPECT_EQ(cluster.node(1).member->status().uncertified, 16);
  EXPECT_EQ(hoard.size(), 8);

  // Any of them may be shown later, even after a restart, and the honest nodes still hold it.
  cluster.node(1).restart();
  for (const NodeId node : {1, 2}) cluster.node(node).member->offer(hoard.at(2), cluster.now);
  EXPECT_EQ(cluster.holding(1, id)->hash, hoard.at(2).hash);
  for (const NodeId node : {1, 2}) {
    cluster.node(node).member->offer(hoard.at(7), cluster.now);
    cluster.node(node).member->offer(hoard.at(4), cluster.now);
    EXPECT_EQ(cluster.holding(node, id)->hash, hoard.at(7).hash);
  }
  const KeyPair peer = curve_key(Curve::p256);
  EXPECT_EQ(ecdh_with(holdings(cluster, id, {1, 2}), peer.public_key.value),
            openssl_ecdh(peer, public_key));
}

TEST_F(CheatingVoter, AnAdminsOrderClearsTheAlarm) {
  hold(curve_key(Curve::p256));
  cluster.tap = [](Packet& packet) { return !is<VoteMessage>(packet); };
  EXPECT_TRUE(cluster.refresh(1, 120'000));
  EXPECT_EQ(cluster.node(2).member->status().alarms.size(), 2);
  cluster.tap = {};
  EXPECT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_TRUE(cluster.node(2).member->status().alarms.empty());
  EXPECT_TRUE(works(cluster, id, public_key));
}

TEST_F(CheatingVoter, CannotPileUpVersionsWithoutEndEvenUnderAnOrder) {
  hold(curve_key(Curve::p256));
  cluster.tap = [](Packet& packet) { return !is<VoteMessage>(packet); };
  for (int order = 0; order < 2; ++order) cluster.refresh(1, 500'000);
  EXPECT_EQ(cluster.node(2).member->status().uncertified, 2 * 64);
  cluster.tap = {};
  EXPECT_EQ(cluster.refresh(1, 15'000)->check, Check::uncertified_limit);
  cluster.regroup(2, {1, 2, 3});
  EXPECT_EQ(cluster.refresh(), std::nullopt);
  EXPECT_TRUE(works(cluster, id, public_key));
}

TEST_F(OneKey, ANodeRestoredFromACopyOfItsDiskIsFoundOutAndReplaced) {
  hold(rsa_key());
  const Machine::Disk copy = cluster.machine(3).disk;
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  cluster.machine(3).disk = copy;
  cluster.machine(3).restart();
  cluster.tap = [](Packet& packet) {
    EXPECT_FALSE(packet.from == 3 && is<DealMessage>(packet));
    return true;
  };
  const std::optional<Failure> failure = cluster.refresh(1, 1000);
  EXPECT_EQ(failure->check, Check::rolled_back);
  EXPECT_EQ(failure->culprit, cluster.machine(3).identity);
  EXPECT_TRUE(cluster.machine(3).member->status().rolled_back);

  cluster.regroup(2, {1, 2, 4});
  ASSERT_EQ(cluster.reshare(), std::nullopt);
  EXPECT_TRUE(works(cluster, id, public_key));
}

class CheatingProposer : public OneKey {
 protected:
  void SetUp() override {
    hold(curve_key(Curve::p256));
    cluster.now += 1000;
  }

  Proposal proposal(Ceremony kind = Ceremony::refresh) {
    Proposal made{kind, {cluster.members().generation, cluster.now}, cluster.members().hash};
    seeded_random("", {}, {}, made.nonce);
    if (kind != Ceremony::set_up) made.parents = {*cluster.machine(3).holding(id)};
    if (made.moves())
      made.dealers = {{1, cluster.machine(1).identity}, {3, cluster.machine(3).identity}};
    made.order = kOrder;
    return made;
  }

  // A node either deals or objects, never both.
  std::optional<Check> objection_to(const Proposal& made, unsigned from = 3, unsigned to = 1) {
    const std::vector<Packet> sent = cluster.inject(from, to, ProposeMessage{encode(made)});
    const auto objection = std::ranges::find_if(sent, is<ObjectMessage>);
    EXPECT_NE(objection != sent.end(), std::ranges::any_of(sent, is<DealMessage>));
    if (objection == sent.end()) return std::nullopt;
    return std::get<ObjectMessage>(decode_ceremony_message(objection->bytes)).objection.check;
  }
  std::optional<Check> objection_to(Ceremony kind, const std::function<void(Proposal&)>& edit) {
    Proposal made = proposal(kind);
    edit(made);
    return objection_to(made);
  }
};

TEST_F(CheatingProposer, OfARefresh) {
  const auto refused = [&](const auto& edit) { return objection_to(Ceremony::refresh, edit); };
  EXPECT_EQ(refused([](Proposal& p) { p.version.time += 300'001; }), Check::future_version);
  EXPECT_EQ(refused([&](Proposal& p) { p.version = version; }), Check::old_version);
  EXPECT_EQ(refused([](Proposal& p) { ++p.version.generation; }), Check::malformed);
  EXPECT_EQ(refused([](Proposal& p) { p.group[0] ^= 1; }), Check::unknown_group);
  EXPECT_EQ(refused([](Proposal& p) { p.order = {'n', 'o'}; }), Check::not_authorised);
  EXPECT_EQ(refused([](Proposal& p) { p.order.clear(); }), Check::not_due);
  EXPECT_EQ(refused([](Proposal& p) { p.parents.push_back(p.parents[0]); }), Check::malformed);
  EXPECT_EQ(refused([](Proposal& p) { p.parents[0].record.id[0] ^= 1; }), Check::unknown_item);
  EXPECT_EQ(refused([](Proposal& p) { ++p.parents[0].record.version.time; }), Check::certificate);
  EXPECT_EQ(refused([](Proposal& p) { std::get<0>(p.parents[0].record.body).owner[0] ^= 1; }),
            Check::parent);
  EXPECT_EQ(objection_to(proposal(Ceremony::set_up)), Check::parent);
  EXPECT_EQ(refused([](Proposal& p) { p.version.time += 300'000; }), std::nullopt);
}

TEST_F(CheatingProposer, CannotForceRefreshesByBackdatingThem) {
  cluster.now += kNever / 2;
  Proposal backdated = proposal();
  backdated.order.clear();
  backdated.version.time = version.time + 1;
  for (const auto& [from, to] : {std::pair(3U, 1U), {3, 2}, {1, 3}}) {
    cluster.post({from, to, to_bytes(encode(ProposeMessage{encode(backdated)}).expose())});
  }
  cluster.run(100);
  ASSERT_EQ(cluster.holding(1, id)->record.version, backdated.version);
  backdated.parents = {*cluster.holding(3, id)};
  ++backdated.version.time;
  EXPECT_EQ(objection_to(backdated), Check::not_due);
}

TEST_F(CheatingProposer, CannotReuseAVersionEvenAfterARestart) {
  const Proposal first = proposal();
  EXPECT_EQ(objection_to(first), std::nullopt);
  EXPECT_EQ(objection_to(proposal()), Check::old_version);
  cluster.machine(1).restart();
  EXPECT_EQ(objection_to(first), Check::old_version);
}

TEST_F(CheatingProposer, WithAnOldParentIsHandedTheNewCertificate) {
  Proposal stale = proposal();
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  stale.version.time += 1000;
  EXPECT_EQ(objection_to(stale), Check::parent);
  EXPECT_TRUE(
      std::ranges::any_of(cluster.inject(3, 1, ProposeMessage{encode(stale)}), is<RecordsMessage>));
}

TEST_F(CheatingProposer, OfAReshare) {
  const Proposal old_generation = proposal();
  EXPECT_EQ(objection_to(proposal(Ceremony::reshare)), Check::not_due);
  cluster.regroup(2, {1, 3, 4});
  cluster.await_set_up();
  cluster.now += 1000;
  EXPECT_EQ(objection_to(old_generation), Check::superseded);
  EXPECT_EQ(objection_to(proposal(Ceremony::refresh)), Check::superseded);
  EXPECT_EQ(objection_to(proposal(Ceremony::reshare), 2), Check::not_a_party);

  const auto refused = [&](const auto& edit) { return objection_to(Ceremony::reshare, edit); };
  EXPECT_EQ(refused([](Proposal& p) { p.order.clear(); }), Check::not_authorised);
  EXPECT_EQ(refused([](Proposal& p) { p.dealers.pop_back(); }), Check::node_set);
  EXPECT_EQ(refused([](Proposal& p) { p.dealers[1] = p.dealers[0]; }), Check::node_set);
  EXPECT_EQ(refused([](Proposal& p) { p.dealers[1].number = 4; }), Check::node_set);
  EXPECT_EQ(refused([](Proposal& p) { p.dealers[1].number = 2; }), Check::not_a_party);

  // A new member does not hold the parent, and goes by its certificate.
  Proposal forged = proposal(Ceremony::reshare);
  std::get<0>(forged.parents[0].record.body).owner[0] ^= 1;
  EXPECT_EQ(objection_to(forged, 3, 4), Check::certificate);
  EXPECT_EQ(objection_to(proposal(Ceremony::reshare)), std::nullopt);

  cluster.regroup(3, {1, 3, 4});
  cluster.await_set_up();
  EXPECT_EQ(objection_to(proposal(Ceremony::reshare)), Check::unusable_shape);
}

TEST_F(CheatingProposer, CannotMakeAKeyInAClientsName) {
  const Creation creation = propose_key(cluster.members(), cluster.machine(3).identity, kAllUses,
                                        Curve::p256, cluster.now, seeded_random);
  EXPECT_EQ(objection_to(
                decode_proposal(decode_creation_request(creation.requests[0].expose()).proposal)),
            Check::not_authorised);
}

CertifiedRecord certified_by(Cluster& cluster, const Record& record) {
  Certificate certificate{{hash_of(record)}};
  for (const NodeId node : all_nodes(cluster.members().n())) {
    certificate.signatures.push_back(cluster.node(node).sign(vote_text(certificate.records)));
  }
  return {record, hash_of(record), std::make_shared<const Certificate>(certificate)};
}

TEST_F(OneKey, ADepartingNodeErasesOnlyForTheSameKey) {
  const ItemId other = cluster.generate(Curve::p256);
  hold(curve_key(Curve::p256));
  Record swapped = cluster.holding(1, other)->record;
  cluster.regroup(2, {4, 5, 6});
  swapped.id = id;
  swapped.version.generation = 2;
  swapped.group = cluster.members().hash;
  EXPECT_EQ(verdict_of([&] {
              cluster.machine(1).member->offer(certified_by(cluster, swapped), cluster.now);
            }),
            fails(Check::key_changed));
  expect_unchanged();
}

TEST_F(OneKey, ACertificateNeedsEveryMembersSignatureOnAListWithTheRecord) {
  hold(curve_key(Curve::p256));
  const CertifiedRecord good = *cluster.holding(1, id);
  const auto verdict = [&](const std::function<void(Certificate&)>& edit) {
    Certificate certificate = *good.certificate;
    edit(certificate);
    return verdict_of([&] {
      verify({good.record, good.hash, std::make_shared<Certificate>(certificate)},
             cluster.members());
    });
  };
  EXPECT_EQ(verdict([](Certificate&) {}), std::nullopt);
  EXPECT_EQ(verdict([](Certificate& c) { c.signatures.pop_back(); }), fails(Check::certificate));
  EXPECT_EQ(verdict([](Certificate& c) { c.signatures[2] = c.signatures[0]; }),
            fails(Check::certificate));
  EXPECT_EQ(verdict([](Certificate& c) { c.records.emplace_back(); }), fails(Check::certificate));
  EXPECT_EQ(verdict([&](Certificate& c) { c = *cluster.epoch(1)->certificate; }),
            fails(Check::certificate));

  Record wrong_shape = good.record;
  std::get<0>(wrong_shape.body).commitments.push_back(public_key.value);
  EXPECT_EQ(verdict_of([&] { verify(certified_by(cluster, wrong_shape), cluster.members()); }),
            fails(Check::commitment_count));
  // A record's costly checks come after the signatures, so that a forged one is cheap to refuse.
  CertifiedRecord unsound = good;
  std::get<0>(unsound.record.body).commitments[0] = good.record.key().commitments[1];
  unsound.hash = hash_of(unsound.record);
  CborWriter out;
  write(out, unsound);
  CborReader in(out.view());
  unsound = read_certified_record(in);
  EXPECT_EQ(verdict_of([&] { verify(unsound, cluster.members()); }), fails(Check::certificate));
  EXPECT_EQ(verdict_of([&] { verify(certified_by(cluster, unsound.record), cluster.members()); }),
            fails(Check::constant_term));

  cluster.regroup(2, {1, 2, 3});
  EXPECT_EQ(verdict_of([&] { verify(good, cluster.members()); }), fails(Check::unknown_group));
}

class CheatingClient : public testing::Test {
 protected:
  Creation split(const KeyPair& pair) {
    return split_key(cluster.members(), kClient, kAllUses, pair, cluster.now, seeded_random);
  }

  // What the nodes say to an import whose proposal was changed.
  std::optional<Check> refusal_of(const KeyPair& pair, const std::function<void(Proposal&)>& edit) {
    Creation creation = split(pair);
    for (SecretBytes& request : creation.requests) {
      const CreationRequest parts = decode_creation_request(request.expose());
      Proposal proposal = decode_proposal(parts.proposal);
      edit(proposal);
      request = encode(CreationRequest{encode(proposal), parts.share});
    }
    return refusal_of(creation);
  }
  std::optional<Check> refusal_of(const Creation& creation, const IdentityKey& client = kClient) {
    const std::optional<Failure> failure = cluster.create(creation, client);
    for (const auto& machine : cluster.machines) EXPECT_EQ(machine->member->status().keys, 0);
    return failure ? std::optional(failure->check) : std::nullopt;
  }

  Cluster cluster{2, 3};
};

TEST_F(CheatingClient, WithAnUnusableRsaKey) {
  const auto refused = [&](const std::function<void(KeyRecord&)>& edit) {
    return refusal_of(rsa_key(), [&](Proposal& p) { edit(*p.key); });
  };
  EXPECT_EQ(refused([](KeyRecord& k) { k.public_key.modulus.back() ^= 1; }), Check::unusable_key);
  EXPECT_EQ(refused([](KeyRecord& k) { k.public_key.exponent = {3}; }), Check::unusable_key);
  EXPECT_EQ(refused([](KeyRecord& k) { k.public_key.exponent = {1}; }), Check::unusable_key);
  EXPECT_EQ(refused([](KeyRecord& k) { k.public_key.modulus.resize(513, 1); }),
            Check::unusable_key);
  EXPECT_EQ(refused([](KeyRecord& k) { k.commitments[0] = k.commitments[1]; }),
            Check::constant_term);
  EXPECT_EQ(refused([](KeyRecord& k) { k.commitments.push_back(k.commitments[1]); }),
            Check::commitment_count);
  EXPECT_EQ(refused([](KeyRecord& k) { --k.coefficient_bits; }), Check::malformed);
  EXPECT_EQ(refused([](KeyRecord& k) { k.coefficient_bits = 32768; }), Check::share_too_wide);
}

TEST_F(CheatingClient, WithAModulusThatSharesAFactorWithU) {
  // 2^1024 - 1 is a multiple of 3, 5, 17 and 257, so for some exponents u shares a factor with it.
  PublicKey key{.modulus = Bytes(128, 0xFF)};
  std::set<std::string> objections;
  for (const std::uint8_t e : {17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61}) {
    key.exponent = {e};
    objections.insert(rsa_objection(key) == nullptr ? "" : rsa_objection(key));
  }
  EXPECT_EQ(objections, (std::set<std::string>{"", "the RSA modulus has a small factor"}));
}

TEST_F(CheatingClient, WithTheWrongPrivateExponent) {
  KeyPair pair{rsa_key().public_key, rsa_key().secret.clone()};
  pair.secret.expose_for_write().back() ^= 2;
  EXPECT_EQ(refusal_of(split(pair)), Check::value);
}

TEST_F(CheatingClient, WithABadShareForOneNode) {
  Creation creation = split(curve_key(Curve::p256));
  creation.requests[2].expose_for_write().back() ^= 1;
  EXPECT_EQ(refusal_of(creation), Check::value);
}

TEST_F(CheatingClient, WithAnotherPublicKeyOwnerOrUse) {
  const KeyPair pair = curve_key(Curve::p256);
  EXPECT_EQ(
      refusal_of(pair, [](Proposal& p) { p.key->public_key = curve_key(Curve::p256).public_key; }),
      Check::constant_term);
  EXPECT_EQ(refusal_of(pair, [](Proposal& p) { p.key->uses.decrypt = true; }),
            Check::unusable_shape);
  EXPECT_EQ(refusal_of(split(pair), IdentityKey{0xC2}), Check::not_authorised);
  EXPECT_EQ(refusal_of(rsa_key(), [](Proposal& p) { p.kind = Ceremony::generate; }),
            Check::unusable_key);
}

TEST_F(CheatingClient, UnderASupersededMembershipOrBeforeSetUp) {
  const Creation old = split(rsa_key());
  cluster.regroup(2, {3, 2, 1});
  EXPECT_EQ(refusal_of(old), Check::superseded);
  cluster.tap = [](Packet&) { return false; };
  cluster.regroup(2, {1, 2, 3});
  EXPECT_EQ(refusal_of(split(rsa_key())), Check::not_set_up);
}

TEST_F(CheatingClient, ThatReplaysARequestGetsTheSameKey) {
  const Creation creation =
      propose_key(cluster.members(), kClient, kAllUses, Curve::p256, cluster.now, seeded_random);
  ASSERT_EQ(cluster.create(creation), std::nullopt);
  const Digest first = cluster.holding(1, creation.expected.id)->hash;
  ASSERT_EQ(cluster.create(creation), std::nullopt);
  EXPECT_EQ(cluster.holding(1, creation.expected.id)->hash, first);

  const ItemId other = cluster.generate(Curve::p256);
  EXPECT_EQ(verdict_of([&] { creation.accept(*cluster.holding(1, other), cluster.members()); }),
            fails(Check::key_changed));
}

// Node 3 never gets its share, so the other two sign a record that is never certified.
class FailedImport : public CheatingClient {
 protected:
  ItemId fail_import() {
    Creation creation = split(pair);
    creation.requests.pop_back();
    EXPECT_TRUE(cluster.create(creation));
    return creation.expected.id;
  }
  bool stored(const ItemId& id) { return cluster.node(1).disk.contains(to_bytes(id)); }

  KeyPair pair = curve_key(Curve::p256);
};

TEST_F(FailedImport, IsErasedAtItsOwnersWordOnly) {
  const ItemId id = fail_import();
  cluster.node(1).restart();
  cluster.run(61'000);
  Member& member = *cluster.node(1).member;
  EXPECT_EQ(member.status().unfinished, std::vector{id});
  EXPECT_FALSE(member.withdraw(id, IdentityKey{0xC2}));
  EXPECT_TRUE(stored(id));
  EXPECT_TRUE(member.withdraw(id, kClient));
  EXPECT_FALSE(stored(id));

  const Creation late = split(pair);
  member.withdraw(late.expected.id, kClient);
  EXPECT_TRUE(cluster.create(late));
  EXPECT_FALSE(stored(late.expected.id));
}

TEST_F(FailedImport, IsErasedOnceTheSameKeyIsImportedAgain) {
  const ItemId repeated = fail_import(), live = cluster.import(pair);
  const KeyPair first = std::exchange(pair, curve_key(Curve::p256));
  const ItemId other = fail_import();
  cluster.run(62'000);
  EXPECT_FALSE(stored(repeated));
  EXPECT_TRUE(stored(other));
  EXPECT_TRUE(works(cluster, live, first.public_key));
}

TEST_F(FailedImport, GivesAnOwnerNoWayToEraseARealKey) {
  const ItemId id = cluster.import(pair);
  EXPECT_FALSE(cluster.node(1).member->withdraw(id, kClient));
  cluster.regroup(2, {4, 2, 3});
  cluster.await_set_up();
  cluster.tap = [](Packet& packet) { return !is<VoteMessage>(packet); };
  EXPECT_TRUE(cluster.reshare(2, 100));
  ASSERT_TRUE(stored(id) && !cluster.holding(1, id));
  EXPECT_FALSE(cluster.node(1).member->withdraw(id, kClient));
  EXPECT_TRUE(stored(id));
}

TEST_F(FailedImport, CannotBeRepeatedWithoutEnd) {
  cluster.tap = [](Packet&) { return false; };
  for (Ticket ticket = 1000; ticket < 1300; ++ticket) {
    if (ticket % 100 == 0) cluster.run(11'000);
    cluster.node(1).member->create(ticket, kClient, split(pair).requests[0].expose(), cluster.now);
  }
  EXPECT_EQ(cluster.node(1).member->status().uncertified, 256);
  EXPECT_EQ(cluster.node(1).outcomes.at(1299).failure->check, Check::uncertified_limit);
}

TEST(Limits, AReshareThatWouldMakeSharesTooWideIsRefused) {
  KeyRecord key{.public_key = rsa_key().public_key, .commitments = {{}, {}}};
  scale_for_import(key, 3);
  const Membership members{.k = 2, .nodes = std::vector<IdentityKey>(3)};
  unsigned reshares = 0;
  while (!verdict_of([&] { scale_for_reshare(key, {1, 2}, 3, members); })) ++reshares;
  EXPECT_EQ(reshares, (32768 - 1203) / 183);
}

TEST(Limits, AMembershipHasTwoToSixteenDifferentNodes) {
  const auto verdict = [](unsigned k, unsigned n, bool repeats = false) {
    Membership members{.k = k};
    for (unsigned i = 0; i < n; ++i) {
      members.nodes.push_back({static_cast<std::uint8_t>(repeats ? 0 : i)});
    }
    return verdict_of([&] { check_membership(members); });
  };
  EXPECT_EQ(verdict(16, 16), std::nullopt);
  for (const Verdict& refused :
       {verdict(1, 3), verdict(4, 3), verdict(2, 17), verdict(2, 3, true)}) {
    EXPECT_EQ(refused, fails(Check::membership));
  }
}

TEST_F(OneKey, DamagedMessagesChangeNothing) {
  hold(curve_key(Curve::p256));
  std::vector<Packet> seen;
  cluster.tap = [&](Packet& packet) {
    if (packet.to == 2) seen.push_back(packet);
    return true;
  };
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  cluster.tap = [](Packet&) { return false; };
  const Machine::Disk before = cluster.machine(2).disk;
  for (int i = 0; i < 2000; ++i) {
    Packet packet = seen[generator()() % seen.size()];
    packet.bytes[generator()() % packet.bytes.size()] = some_bytes(1)[0];
    if (chance(0.2)) packet.bytes.resize(generator()() % packet.bytes.size());
    cluster.machine(2).member->receive(cluster.machine(packet.from).identity, packet.epoch,
                                       packet.bytes, cluster.now);
  }
  EXPECT_EQ(cluster.machine(2).disk, before);
  cluster.machine(2).member->receive(kClient, {}, seen[0].bytes, cluster.now);
  EXPECT_TRUE(cluster.machine(2).complained(Check::not_a_party, std::nullopt));
}

}  // namespace
}  // namespace qhsm::threshold::test
