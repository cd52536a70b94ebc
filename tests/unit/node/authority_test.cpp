// Who may do what: grants, orders, the life of a key, quotas and the audit log.
#include <thread>

#include "cluster.hpp"
#include "crypto/hash.hpp"
#include "threshold/node/key_facts.hpp"
#include "threshold/node/quotas.hpp"

namespace qhsm::node {
namespace {

using Group = Cluster;

constexpr threshold::Uses kSessionKey{.sign = true, .temporary = true};

TEST_F(Group, ClientUsesOnlyWhatItOwnsOrIsGranted) {
  found(2, 2, [](GroupFile& file) { file.clients[1].may_create = false; });
  const CertifiedRecord key = import(rsa_pair());
  const CertifiedRecord other = import(rsa_pair());
  const ItemId id = key.record.id;
  EXPECT_EQ(note(1, id, NoteKind::describe, "web"), "ok");
  EXPECT_EQ(rsa_verdict(bob, 1, key), "not_granted");
  EXPECT_EQ(rsa_verdict(admin, 1, key), "not_granted");
  EXPECT_EQ(rsa_verdict(*observer, 1, key), "not_granted");
  EXPECT_EQ(line(bob, 1).verdict(GetRecord{id}), "not_granted");
  EXPECT_EQ(line(bob, 1).verdict(CreateKey{}), "not_granted");
  EXPECT_TRUE(line(bob, 1).ask(ListKeys{}).keys.empty());

  install([&](GroupFile& file) { file.clients[1].granted_keys = {id}; }, {1});
  EXPECT_EQ(rsa_verdict(bob, 1, key), "ok");
  EXPECT_EQ(rsa_verdict(bob, 1, other), "not_granted");
  const KeyList list = line(bob, 1).ask(ListKeys{.skip_own = true});
  ASSERT_EQ(list.keys.size(), 1U);
  EXPECT_EQ(text_of(list.keys[0].description.value().description), "web");
  EXPECT_EQ(line(bob, 1).verdict(make_note(bob.identity(), id, NoteKind::destroy)), "not_granted");
  EXPECT_EQ(line(alice, 1).verdict(make_note(bob.identity(), id, NoteKind::destroy)), "invalid");

  install([&](GroupFile& file) { file.clients[1].granted_owners = {alice.key()}; }, {1});
  EXPECT_EQ(rsa_verdict(bob, 1, other), "ok");
}

TEST_F(Group, RevocationEndsOpenConnectionsAndReachesANodeThatWasDown) {
  found(2, 2);
  Line open = line(bob, 1);
  open.ask(GetStatus{});
  stop(2);
  install([](GroupFile& file) { file.clients.pop_back(); }, {1});
  EXPECT_TRUE(open.is_dropped());
  stop(1, SIGKILL);
  start(1);
  start(2);
  EXPECT_TRUE(eventually([&] { return status(2).group == history->membership()->hash; }));
  for (const NodeId node : {1U, 2U}) {
    EXPECT_THROW(line(bob, node).ask(GetStatus{}), ChannelError);
    EXPECT_TRUE(audit(node, "revoke").at(0).detail.starts_with("client bob"));
  }
}

TEST_F(Group, BadGroupFileChangesNothing) {
  found(2, 2);
  const auto revoke = [](GroupFile& file) { file.clients.clear(); };
  GroupFile short_of_quorum = successor(revoke);
  short_of_quorum.signatures.pop_back();
  GroupFile forged = short_of_quorum;
  endorse(forged, alice.identity());
  forged.signatures.back().admin = second_admin.key();
  const GroupFile expired = successor([](GroupFile& file) { file.expires = unix_time_ms() - 1; });
  const GroupFile rival = successor(revoke);
  for (const GroupFile& file : {short_of_quorum, forged, expired}) {
    EXPECT_EQ(observe(1).verdict(OfferGroupFiles{{file}}), "invalid");
  }
  EXPECT_EQ(status(1).group, history->membership()->hash);
  install([](GroupFile&) {}, {1});
  EXPECT_EQ(observe(1).verdict(OfferGroupFiles{{rival}}), "invalid");
  EXPECT_EQ(line(alice, 1).ask(GetStatus{}).group, history->membership()->hash);
}

TEST_F(Group, BadOrderChangesNothing) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  const Order outdated = order(Action::purge, {key.record.id});
  install([](GroupFile&) {}, {1, 2});
  const Order good = order(Action::purge, {key.record.id});
  Order short_of_quorum = good;
  short_of_quorum.signatures.pop_back();
  Order doubled = short_of_quorum;
  doubled.signatures.push_back(doubled.signatures[0]);
  Order by_a_client = short_of_quorum;
  endorse(by_a_client, alice.identity());
  Order forged = by_a_client;
  forged.signatures.back().admin = second_admin.key();
  Order altered = order(Action::unretire, {key.record.id});
  altered.action = Action::purge;
  Order expired = good;
  expired.issued -= 2000;
  expired.expires = expired.issued + 1000;
  sign(expired);
  Order other_nodes = good;
  other_nodes.nodes.pop_back();
  sign(other_nodes);
  for (const Order& bad :
       {outdated, short_of_quorum, doubled, by_a_client, forged, altered, expired, other_nodes}) {
    EXPECT_EQ(observe(1).verdict(SubmitOrder{bad}), "invalid");
  }
  EXPECT_TRUE(audit(1, "order").empty());
  EXPECT_TRUE(signs_rsa(key.record.id, {1, 2}));

  observe(1).ask(SubmitOrder{good});
  EXPECT_EQ(status(1).keys, 0U);
  EXPECT_TRUE(eventually([&] { return status(2).keys == 0; }));
}

TEST_F(Group, ReplayedOrderChangesNothingOnAnyNodeOrAfterACrash) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  const Order refresh = order(Action::refresh);
  const Order backup = order(Action::backup);
  observe(1).ask(SubmitOrder{refresh});
  observe(1).ask(SubmitOrder{backup});
  const Digest version = line(alice, 1).ask(GetRecord{key.record.id}).hash;
  stop(1, SIGKILL);
  start(1);
  Order reordered = refresh;
  std::swap(reordered.signatures[0], reordered.signatures[1]);
  Line courier = observe(1);
  for (const Order& replay : {refresh, reordered, backup}) {
    EXPECT_EQ(courier.verdict(SubmitOrder{replay}), "invalid");
  }
  EXPECT_EQ(observe(2).verdict(SubmitOrder{refresh}), "invalid");
  EXPECT_EQ(courier.verdict(GetBackup{}), "not_granted");
  EXPECT_EQ(line(alice, 1).ask(GetRecord{key.record.id}).hash, version);
}

TEST_F(Group, NodeThatWasDownTakesALapsedPurgeOnlyFromKOthers) {
  found(2, 3);
  const ItemId id = generate(Curve::ed25519).record.id;
  const ItemId marker = generate(Curve::ed25519).record.id;
  stop(3);
  for (const Order purge = order(Action::purge, {id}); const NodeId node : {1U, 2U}) {
    observe(node).ask(SubmitOrder{purge});
  }
  EXPECT_EQ(note(1, marker, NoteKind::destroy), "ok");
  install([](GroupFile& file) { file.admins[1].key = Identity::generate().key(); }, {1, 2});
  stop(2);
  start(3);
  // Node 1 tells of the marker after it has told of the purge.
  EXPECT_TRUE(eventually([&] { return is_in_state(3, marker, KeyState::retired); }));
  EXPECT_TRUE(find(3, id));
  start(2);
  EXPECT_TRUE(eventually([&] { return !find(3, id); }));
}

TEST_F(Group, RetiredKeyIsKeptAndRefreshedUntilAdminsBringItBack) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  const ItemId id = key.record.id;
  const KeyNote destroy = make_note(alice.identity(), id, NoteKind::destroy);
  line(alice, 1).ask(destroy);
  EXPECT_EQ(rsa_verdict(alice, 1, key), "retired");
  EXPECT_TRUE(eventually([&] { return is_in_state(2, id, KeyState::retired); }));
  observe(1).ask(SubmitOrder{order(Action::refresh)});
  EXPECT_NE(line(alice, 1).ask(GetRecord{id}).hash, key.hash);

  observe(2).ask(SubmitOrder{order(Action::unretire, {id})});
  EXPECT_TRUE(eventually([&] { return is_in_state(1, id, KeyState::live); }));
  EXPECT_EQ(line(alice, 1).verdict(destroy), "invalid");
  EXPECT_TRUE(signs_rsa(id, {1, 2}));

  EXPECT_EQ(note(1, id, NoteKind::destroy), "ok");
  install([](GroupFile& file) { file.purge_after_seconds = 1; }, {1});
  EXPECT_TRUE(eventually([&] { return !find(1, id) && !find(2, id); }));
}

TEST_F(Group, SessionKeyIsErasedAtItsClientsWordUnlessItWasKept) {
  found(2, 2);
  const ItemId dropped = generate(Curve::ed25519, kSessionKey).record.id;
  const ItemId kept = generate(Curve::ed25519, kSessionKey).record.id;
  EXPECT_TRUE(is_in_state(1, kept, KeyState::session));
  for (const NodeId node : {1U, 2U}) EXPECT_EQ(note(node, kept, NoteKind::keep), "ok");
  for (const ItemId& id : {dropped, dropped, kept}) EXPECT_EQ(note(1, id, NoteKind::destroy), "ok");
  EXPECT_FALSE(find(1, dropped));
  EXPECT_TRUE(eventually([&] { return !find(2, dropped); }));
  stop(1, SIGKILL);
  start(1);
  EXPECT_FALSE(find(1, dropped));
  EXPECT_TRUE(is_in_state(1, kept, KeyState::retired));
}

TEST_F(Group, AbandonedSessionKeyGoesOnlyOnceEveryNodeAgrees) {
  found(2, 2);
  const ItemId abandoned = generate(Curve::ed25519, kSessionKey).record.id;
  const ItemId kept = generate(Curve::ed25519, kSessionKey).record.id;
  stop(1);
  EXPECT_EQ(note(2, kept, NoteKind::keep), "ok");
  stop(2);
  start(1);
  install([](GroupFile& file) { file.session_key_seconds = 1; }, {1});
  std::this_thread::sleep_for(2500ms);
  EXPECT_EQ(status(1).keys, 2U);
  start(2);
  EXPECT_TRUE(eventually([&] { return !find(1, abandoned) && !find(2, abandoned); }));
  EXPECT_TRUE(is_in_state(1, kept, KeyState::live));
}

TEST_F(Group, ReshareCarriesKeysAndWhatIsKnownOfThemToNewNodes) {
  found(2, 3);
  const ItemId id = import(rsa_pair()).record.id;
  const ItemId retired = generate(Curve::p256).record.id;
  for (const NodeId node : {1U, 2U}) {
    EXPECT_EQ(note(node, id, NoteKind::describe, "ca"), "ok");
    EXPECT_EQ(note(node, retired, NoteKind::destroy), "ok");
  }
  stop(3, SIGKILL);
  install([&](GroupFile& file) { file.nodes = {file.nodes[1], add_node(), add_node()}; }, {1, 2});
  for (const NodeId node : {4U, 5U}) {
    join(node);
    start(node);
  }
  observe(1).ask(SubmitOrder{order(Action::reshare)});
  EXPECT_TRUE(eventually([&] { return status(1).keys == 0 && status(4).keys == 2; }));
  EXPECT_TRUE(eventually([&] { return status(5).keys == 2; }));
  EXPECT_TRUE(signs_rsa(id, {4, 5}));
  EXPECT_EQ(text_of(find(4, id)->description.value().description), "ca");
  EXPECT_TRUE(is_in_state(5, retired, KeyState::retired));
}

TEST_F(Group, BackupsRestoreKeysAfterEveryNodeIsLost) {
  found(2, 2);
  const ItemId id = import(rsa_pair()).record.id;
  const ItemId retired = generate(Curve::ed25519).record.id;
  const Order backup = order(Action::backup);
  std::vector<BackupPart> parts;
  for (const NodeId node : {1U, 2U}) {
    EXPECT_EQ(note(node, retired, NoteKind::destroy), "ok");
    Line courier = observe(node);
    courier.ask(SubmitOrder{backup});
    parts.push_back(courier.ask(GetBackup{}));
    stop(node, SIGKILL);
  }
  ASSERT_EQ(parts[0].contents, parts[1].contents);
  const GroupFile old = history->newest();
  install([&](GroupFile& file) { file.nodes = {add_node(), add_node()}; }, {});
  Order restore = order(Action::restore);
  for (const NodeId node : {1U, 2U}) {
    restore.stand_ins.push_back(
        {old.nodes[node - 1].identity, history->newest().nodes[node - 1].identity});
  }
  sign(restore);
  for (const NodeId node : {1U, 2U}) {
    join(node + 2);
    start(node + 2);
    const SecretBytes part = open_as_custodian(custodian_seed(node), parts[node - 1].sealed);
    EXPECT_EQ(observe(node + 2).verdict(LoadBackup{order(Action::refresh), part.clone()}),
              "invalid");
    observe(node + 2).ask(LoadBackup{restore, part.clone()});
  }
  observe(3).ask(SubmitOrder{restore});
  EXPECT_TRUE(eventually([&] { return status(4).keys == 2; }));
  EXPECT_TRUE(signs_rsa(id, {3, 4}));
  EXPECT_TRUE(is_in_state(4, retired, KeyState::retired));
}

// Two shares make a signature, so 12 shares from the three nodes are the quota's 6.
TEST_F(Group, QuotaHoldsWhicheverNodesAreAskedAndAcrossARestart) {
  found(2, 3);
  const CertifiedRecord key = import(rsa_pair());
  const CertifiedRecord limited = import(rsa_pair());
  install(
      [&](GroupFile& file) {
        file.clients[1].granted_owners = {alice.key()};
        file.clients[1].quota = Quota{6, 86400};
        file.key_quotas = {{limited.record.id, {3, 86400}}};
      },
      {1, 2, 3});
  const auto shares = [&](const Actor& actor, const CertifiedRecord& used) {
    int count = 0;
    for (const NodeId node : {1U, 2U, 3U}) {
      while (count < 100 && rsa_verdict(actor, node, used) == "ok") ++count;
    }
    return count;
  };
  EXPECT_EQ(shares(bob, key), 12);
  EXPECT_EQ(shares(alice, limited), 6);
  stop(1);
  start(1);
  EXPECT_EQ(rsa_verdict(bob, 1, key), "over_quota");
  EXPECT_EQ(rsa_verdict(alice, 1, limited), "over_quota");
  EXPECT_EQ(rsa_verdict(alice, 1, key), "ok");
}

TEST_F(Group, AuditLogHasEachUseAndOrderAndIsForAdmins) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  const Bytes input(128, 1);
  Line to_node = line(alice, 1);
  for (int i = 0; i < 50; ++i) to_node.send(RsaShare{key.record.id, key.hash, input});
  for (int i = 0; i < 50; ++i) EXPECT_EQ(to_node.verdict(), "ok");
  EXPECT_EQ(rsa_verdict(bob, 1, key), "not_granted");
  observe(2).ask(SubmitOrder{order(Action::refresh)});
  stop(1);
  start(1);

  const std::vector<AuditEntry> uses = audit(1, "rsa");
  ASSERT_EQ(uses.size(), 50U);
  EXPECT_EQ(uses[0].actor, "client alice (" + short_hex(alice.key()) + ")");
  EXPECT_EQ(uses[0].detail,
            "key=" + short_hex(key.record.id) + " input=" + to_hex(digest_of(Hash::sha256, input)));
  EXPECT_TRUE(audit(1, "create").back().detail.ends_with("type=rsa1024"));
  EXPECT_TRUE(audit(1, "refused").at(0).actor.starts_with("client bob"));
  for (const NodeId node : {1U, 2U}) {
    EXPECT_TRUE(audit(node, "order").at(0).detail.ends_with(short_hex(second_admin.key())));
  }
  EXPECT_EQ(line(alice, 1).verdict(ReadAudit{}), "not_granted");
  EXPECT_EQ(observe(1).verdict(ReadAudit{}), "not_granted");
}

// What a cheating node could pass on.
TEST_F(Group, FactsCountOnlyWithTheRightSignatures) {
  found(1, 1);
  const Key key{.id = {1}, .owner = alice.key()};
  const auto counts = [&](const KeyFacts& told) {
    KeyFacts facts;
    return !merge_facts(facts, told, key, *history, unix_time_ms()).empty();
  };
  const KeyNote destroy = make_note(alice.identity(), key.id, NoteKind::destroy);
  const Order purge = order(Action::purge, {key.id});
  Order short_of_quorum = purge;
  short_of_quorum.signatures.pop_back();
  EXPECT_TRUE(counts({.destroyed = destroy}));
  EXPECT_TRUE(counts({.purged = purge}));
  EXPECT_FALSE(counts({.destroyed = make_note(bob.identity(), key.id, NoteKind::destroy)}));
  EXPECT_FALSE(counts({.destroyed = make_note(alice.identity(), ItemId{2}, NoteKind::destroy)}));
  EXPECT_FALSE(counts({.destroyed = make_note(alice.identity(), key.id, NoteKind::keep)}));
  EXPECT_FALSE(counts({.purged = short_of_quorum}));
  EXPECT_FALSE(counts({.purged = order(Action::unretire, {key.id})}));
  EXPECT_FALSE(counts({.purged = order(Action::purge, {ItemId{2}})}));
  Order expired = purge;
  expired.issued -= 2000;
  expired.expires = expired.issued + 1000;
  sign(expired);
  EXPECT_FALSE(counts({.purged = expired}));
  const Order unretire = order(Action::unretire, {key.id});
  EXPECT_TRUE(counts({.unretired = unretire}));
  install([](GroupFile& file) { file.admins[1].key = Identity::generate().key(); }, {});
  EXPECT_FALSE(counts({.purged = purge}));
  EXPECT_FALSE(counts({.unretired = unretire}));
}

TEST(KeyTable, PurgedKeysLeaveRoomForNewOnes) {
  KeyTable keys;
  for (const ItemId& id : {ItemId{1}, ItemId{2}, ItemId{2}}) {
    keys.hold(id, {}, {}, std::make_shared<const WholeKey>());
  }
  EXPECT_EQ(keys.held_count(), 2U);
  keys.set_facts({1}, std::make_shared<const KeyFacts>(), 0);
  keys.release({1});
  EXPECT_TRUE(keys.find({1}));
  EXPECT_EQ(keys.held_count(), 1U);
}

TEST(Quotas, RefillEvenlyAndChargeBothOrNeither) {
  const Quota ten{10, 10};
  const Quota one{1, 100};
  const Quotas::Limit client{bytes_of("client"), &ten};
  const Quotas::Limit key{bytes_of("key"), &one};
  Quotas quotas;
  const auto allowed = [&](Millis now) {
    int count = 0;
    while (count < 100 && quotas.take(client, {}, 1, now)) ++count;
    return count;
  };
  const Millis start = 1'900'000'000'000;
  EXPECT_TRUE(quotas.take(client, key, 1, start));
  EXPECT_FALSE(quotas.take(client, key, 1, start));
  EXPECT_EQ(allowed(start), 9);
  EXPECT_EQ(allowed(start + 3000), 3);
  EXPECT_EQ(allowed(start + 1'000'000), 10);
  // A clock that steps back neither refills a bucket nor keeps it empty.
  EXPECT_EQ(allowed(start), 0);
  EXPECT_EQ(allowed(start + 2000), 2);
}

}  // namespace
}  // namespace qhsm::node
