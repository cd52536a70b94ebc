// Using keys, honestly and otherwise.
#include <set>

#include "cluster.hpp"
#include "crypto/hedge.hpp"
#include "crypto/public_operations.hpp"
#include "hedged/hedged.hpp"
#include "threshold/node/opened_node.hpp"
#include "threshold/protocol/ecdh.hpp"
#include "threshold/protocol/ecdsa.hpp"
#include "threshold/protocol/frost.hpp"
#include "threshold/wire/peer_messages.hpp"
#include "threshold/wire/whole_messages.hpp"

namespace qhsm::node {
namespace {

KeyPair curve_pair(Curve curve) {
  return generate_key_pair({.domain = {.type = curve_info(curve).type, .curve = curve}});
}

SecretBytes agree_locally(const KeyPair& pair, ByteView peer) {
  HedgedKeyHolder holder;
  return holder.open(holder.import(pair, {.agree = true}))->agree(peer);
}

class SplitKeys : public Cluster {
 protected:
  SplitKeys() { found(2, 3); }

  EcdsaShare ecdsa_request(const CertifiedRecord& key, ByteView digest) {
    const ItemId committee = history->membership()->committee();
    EcdsaShare request{
        key.record.id, key.hash, observe(1).ask(GetEpoch{committee}).epoch.hash, {1, 2, 3}};
    random_bytes("test", request.id);
    request.h = threshold::ecdsa_scalar(Curve::p256, digest);
    return request;
  }

  // Node i gets the i-th request.
  std::vector<Line> spread(const std::vector<EcdsaShare>& requests) {
    std::vector<Line> lines;
    for (NodeId node = 1; node <= requests.size(); ++node) {
      lines.push_back(line(alice, node));
      lines.back().ask(GetStatus{});
    }
    for (std::size_t i = 0; i < requests.size(); ++i) lines[i].send(requests[i]);
    return lines;
  }

  Bytes sign_ecdsa(const CertifiedRecord& key, const EcdsaShare& request) {
    std::map<NodeId, Bytes> replies;
    for (Line& each : spread({request, request, request})) {
      const auto node = static_cast<NodeId>(replies.size() + 1);
      replies[node] = to_bytes(each.answer<Share>().value.expose());
    }
    const threshold::EcdsaRequest asked{request.signers, request.id, request.h};
    return open_ecdsa(key.record.key().public_key, asked, replies).value();
  }
};

TEST_F(SplitKeys, AnyTwoSignRsaAcrossARefreshAndACrash) {
  const CertifiedRecord key = import(rsa_pair());
  const ItemId id = key.record.id;
  for (const NodeSet& pair : threshold::subsets({1, 2, 3}, 2)) EXPECT_TRUE(signs_rsa(id, pair));
  observe(1).ask(SubmitOrder{order(Action::refresh)});
  const Share share = line(alice, 1).ask(RsaShare{id, key.hash, Bytes(128, 1)});
  EXPECT_NE(share.record, key.hash);
  EXPECT_EQ(share.other.value().hash, share.record);
  stop(2, SIGKILL);
  stop(3, SIGKILL);
  start(2);
  EXPECT_TRUE(eventually([&] { return signs_rsa(id, {1, 2}); }));
}

TEST_F(SplitKeys, RefreshComesEachEpochUnasked) {
  const CertifiedRecord key = import(rsa_pair());
  install([](GroupFile& file) { file.epoch_seconds = 1; }, {1, 2, 3});
  std::set<Digest> versions;
  EXPECT_TRUE(eventually([&] {
    versions.insert(line(alice, 2).ask(GetRecord{key.record.id}).hash);
    return versions.size() == 3;
  }));
  EXPECT_TRUE(eventually([&] { return signs_rsa(key.record.id, {2, 3}); }));
  EXPECT_TRUE(status(1).suspects.empty());
}

TEST_F(SplitKeys, InputsAndUsesAreChecked) {
  const CertifiedRecord rsa = import(rsa_pair());
  const CertifiedRecord curve = generate(Curve::p256);
  const ItemId id = rsa.record.id;
  Line to_node = line(alice, 1);
  for (const Bytes& input :
       {Bytes(), Bytes(127, 1), Bytes(128, 0), rsa_pair().public_key.modulus}) {
    EXPECT_EQ(to_node.verdict(RsaShare{id, rsa.hash, input}), "invalid");
  }
  EXPECT_EQ(to_node.verdict(RsaShare{ItemId{1}, {}, Bytes(128, 1)}), "unknown_key");
  EXPECT_NE(to_node.verdict(RsaShare{curve.record.id, {}, Bytes(128, 1)}), "ok");
  EXPECT_NE(to_node.verdict(FrostCommit{id, {}, {1, 2}, {1}}), "ok");
  EXPECT_EQ(
      to_node.verdict(EcdhShare{curve.record.id, {}, curve_pair(Curve::p256).public_key.value}),
      "not_granted");
  EXPECT_EQ(to_node.verdict(UseWhole{id}), "invalid");
  EXPECT_TRUE(audit(1, "rsa").empty());
}

TEST_F(SplitKeys, EcdhMatchesTheOtherSideAndRefusesABadPoint) {
  const CertifiedRecord key = generate(Curve::p384, {.agree = true});
  const KeyPair other = curve_pair(Curve::p384);
  EcdhShare request{key.record.id, key.hash, other.public_key.value};
  threshold::EcdhCombiner combiner(key, other.public_key.value);
  combiner.add(1, line(alice, 1).ask(request).value.expose());
  const SecretBytes secret = combiner.add(3, line(alice, 3).ask(request).value.expose()).value();
  EXPECT_TRUE(same_secret(secret.expose(),
                          agree_locally(other, key.record.key().public_key.value).expose()));
  request.peer.back() ^= 1;
  EXPECT_EQ(line(alice, 1).verdict(request), "invalid");
}

TEST_F(SplitKeys, EcdsaSignsAndAReplayRepeatsTheSignature) {
  const CertifiedRecord key = generate(Curve::p256);
  const Bytes digest(32, 7);
  EcdsaShare request = ecdsa_request(key, digest);
  const Bytes signature = sign_ecdsa(key, request);
  EXPECT_TRUE(PublicOperations(key.record.key().public_key).verify({digest}, signature));
  EXPECT_EQ(sign_ecdsa(key, request), signature);

  request.epoch[0] ^= 1;
  try {
    line(alice, 1).ask(request);
    ADD_FAILURE();
  } catch (const Refused& refused) {
    EXPECT_EQ(refused.reason, Reason::stale);
    EXPECT_EQ(refused.records.size(), 2U);
  }
}

TEST_F(SplitKeys, EcdsaGivesNoShareIfSignersGetDifferentDigests) {
  const EcdsaShare request = ecdsa_request(generate(Curve::p256), Bytes(32, 7));
  EcdsaShare other = request;
  other.h.back() ^= 1;
  for (Line& each : spread({request, request, other})) EXPECT_EQ(each.verdict(), "failed");
}

TEST_F(SplitKeys, NodeRestoredFromACopyOfItsDiskGivesNoEcdsaShareAndRaisesAnAlarm) {
  const ItemId id = generate(Curve::p256).record.id;
  stop(3);
  std::filesystem::copy(folder(3) + "/node.db", dir / "copy");
  start(3);
  observe(1).ask(SubmitOrder{order(Action::refresh)});
  stop(3);
  std::filesystem::rename(dir / "copy", folder(3) + "/node.db");
  start(3);
  const EcdsaShare request = ecdsa_request(line(alice, 1).ask(GetRecord{id}), Bytes(32, 7));
  for (Line& each : spread({request, request, request})) EXPECT_NE(each.verdict(), "ok");
  EXPECT_TRUE(eventually([&] { return !status(3).alarms.empty(); }));
}

TEST_F(SplitKeys, OnlyItsOwnerWithdrawsAnImportThatDidNotFinish) {
  threshold::Creation creation = split_key(*history->membership(), alice.key(), {.sign = true},
                                           rsa_pair(), unix_time_ms(), hedge);
  const ItemId id = creation.expected.id;
  Line to_node = line(alice, 1);
  to_node.send(CreateKey{std::move(creation.requests[0])});
  to_node.ask(OfferRecords{});  // It waits behind the import.
  EXPECT_EQ(line(bob, 1).verdict(make_note(bob.identity(), id, NoteKind::destroy)), "unknown_key");
  EXPECT_EQ(note(1, id, NoteKind::destroy), "ok");
  EXPECT_EQ(audit(1, "withdraw").size(), 1U);
}

// The thief has node 3's identity key, from its disk, but not the epoch key that followed.
TEST_F(SplitKeys, StolenIdentityCannotJoinARunOrProveTheEpoch) {
  const Actor thief(Identity(OpenedNode({folder(3)}).identity->reveal_seed().expose()));
  const ItemId committee = history->membership()->committee();
  Line to_node = line(thief, 1);
  EXPECT_EQ(to_node.verdict(SignerRound{Bytes(100)}), "invalid");
  // Node 3 proves itself to anyone who asks, but only for that connection.
  const EpochProof genuine = line(thief, 3).ask(GetEpoch{committee});
  EXPECT_EQ(to_node.verdict(ProveEpoch{genuine.epoch, genuine.proof}), "invalid");
  EXPECT_EQ(to_node.verdict(RsaShare{}), "not_granted");
  EXPECT_EQ(line(alice, 1).verdict(CeremonyMessage{}), "not_granted");
}

TEST_F(SplitKeys, FrostNoncesServeOneSignatureOnOneConnection) {
  const CertifiedRecord key = generate(Curve::ed25519);
  const FrostCommit round_one{key.record.id, key.hash, {1, 2}, to_bytes(bytes_of("message"))};
  std::array lines{line(alice, 1), line(alice, 2)};
  for (Line& each : lines) each.ask(GetStatus{});
  Line another = line(alice, 1);
  another.ask(GetStatus{});
  threshold::FrostCommitments commitments;
  const auto commit = [&] {
    FrostSign round_two;
    for (NodeId node = 1; node <= 2; ++node) {
      round_two.round_one = lines[node - 1].send(round_one);
      std::ranges::copy(lines[node - 1].answer<Share>().value.expose(), commitments[node].begin());
      round_two.commitments.push_back({node, commitments[node]});
    }
    return round_two;
  };

  const FrostSign first = commit();
  EXPECT_EQ(another.verdict(first), "failed");
  std::map<NodeId, threshold::FrostShare> shares;
  for (NodeId node = 1; node <= 2; ++node) {
    std::ranges::copy(lines[node - 1].ask(first).value.expose(), shares[node].begin());
  }
  const Signature signature =
      threshold::FrostCoordinator(key.record.key(), commitments, round_one.message)
          .aggregate(shares);
  EXPECT_TRUE(PublicOperations(key.record.key().public_key).verify({round_one.message}, signature));
  for (Line& each : lines) EXPECT_EQ(each.verdict(first), "failed");

  // A refused round two spends the nonces as well.
  const FrostSign second = commit();
  EXPECT_NE(second.commitments[0].commitment, first.commitments[0].commitment);
  EXPECT_EQ(lines[0].verdict(FrostSign{second.round_one, first.commitments}), "invalid");
  EXPECT_EQ(lines[0].verdict(second), "failed");
  EXPECT_EQ(note(2, key.record.id, NoteKind::destroy), "ok");
  EXPECT_EQ(lines[1].verdict(second), "retired");
}

class WholeKey : public Cluster {
 protected:
  WholeKey() { found(1, 1); }

  KeyInfo make(Curve curve, const threshold::Uses& uses) {
    return line(alice, 1).ask(
        GenerateWhole{{.type = curve_info(curve).type, .curve = curve}, 0, uses});
  }
  bool signs(const KeyInfo& key) {
    const Bytes data(32, 3);
    const SecretBytes signature = line(alice, 1).ask(UseWhole{key.id, Operation::sign, data});
    return PublicOperations(key.public_key).verify({data}, signature.expose());
  }
};

TEST_F(WholeKey, IsMadeOnTheNodeAndOutlivesACrash) {
  const KeyInfo ecdsa = make(Curve::p521, {.sign = true});
  const KeyInfo eddsa = make(Curve::ed25519, {.sign = true});
  const KeyInfo x25519 = make(Curve::x25519, {.agree = true});
  stop(1, SIGKILL);
  start(1);
  EXPECT_TRUE(signs(ecdsa));
  EXPECT_TRUE(signs(eddsa));
  const KeyPair other = curve_pair(Curve::x25519);
  const SecretBytes secret =
      line(alice, 1).ask(UseWhole{x25519.id, Operation::agree, other.public_key.value});
  EXPECT_TRUE(same_secret(secret.expose(), agree_locally(other, x25519.public_key.value).expose()));
}

TEST_F(WholeKey, InputsUsesAndGrantsAreChecked) {
  CborWriter pair;
  write(pair, rsa_pair());
  Line to_node = line(alice, 1);
  const KeyInfo rsa =
      to_node.ask(ImportWhole{pair.take_secret(), {.decrypt = true, .agree = true}});
  EXPECT_TRUE(same_secret(rsa.padding_key.expose(), padding_key_of(rsa_pair()).expose()));
  EXPECT_TRUE(observe(1).ask(ListKeys{}).keys.at(0).padding_key.empty());
  const Bytes plain(128, 1);
  Bytes cipher(128);
  ASSERT_TRUE(PublicOperations(rsa.public_key).rsa(plain, cipher));
  EXPECT_EQ(to_bytes(to_node.ask(UseWhole{rsa.id, Operation::decrypt, cipher}).expose()), plain);
  EXPECT_EQ(line(bob, 1).verdict(UseWhole{rsa.id, Operation::decrypt, cipher}), "not_granted");
  EXPECT_EQ(to_node.verdict(UseWhole{rsa.id, Operation::sign, cipher}), "not_granted");
  EXPECT_EQ(to_node.verdict(UseWhole{rsa.id, Operation::agree, cipher}), "not_granted");
  EXPECT_EQ(to_node.verdict(UseWhole{rsa.id, Operation::decrypt, Bytes(127)}), "invalid");
  EXPECT_EQ(to_node.verdict(UseWhole{rsa.id, Operation::decrypt, Bytes(128, 0xff)}), "invalid");
  const KeyInfo curve = make(Curve::p256, {.decrypt = true, .agree = true});
  EXPECT_EQ(to_node.verdict(UseWhole{curve.id, Operation::agree, Bytes(65, 4)}), "invalid");
  EXPECT_EQ(to_node.verdict(UseWhole{curve.id, Operation::decrypt, Bytes(32)}), "not_granted");
  EXPECT_EQ(to_node.verdict(GenerateWhole{{.exponent = {1, 0, 1}}, 1 << 20}), "invalid");
  EXPECT_EQ(to_node.verdict(ImportWhole{SecretBytes(10)}), "invalid");
  EXPECT_EQ(to_node.verdict(RsaShare{rsa.id}), "invalid");
}

TEST_F(WholeKey, PurgedKeyComesBackFromABackup) {
  const KeyInfo key = make(Curve::p256, {.sign = true});
  EXPECT_EQ(note(1, key.id, NoteKind::describe, "label"), "ok");
  Line courier = observe(1);
  courier.ask(SubmitOrder{order(Action::backup)});
  const BackupPart part = courier.ask(GetBackup{});
  courier.ask(SubmitOrder{order(Action::purge, {key.id})});
  EXPECT_EQ(line(alice, 1).verdict(UseWhole{key.id}), "unknown_key");
  const Order restore = order(Action::restore);
  courier.ask(LoadBackup{restore, open_as_custodian(custodian_seed(1), part.sealed)});
  courier.ask(SubmitOrder{restore});
  stop(1, SIGKILL);
  start(1);
  EXPECT_TRUE(signs(key));
  EXPECT_EQ(text_of(find(1, key.id)->description.value().description), "label");
}

}  // namespace
}  // namespace qhsm::node
