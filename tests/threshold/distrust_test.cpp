// Tokens and admins that meet a planted object, a full disk, or nodes that mislead them.
#include <sys/resource.h>

#include <csignal>

#include "threshold/group_test.hpp"

namespace qhsm::test {
namespace {

class Distrust : public GroupTest {
 protected:
  // Starts each node anew with its fault, or with none, and waits for the whole group.
  void restart_nodes(const std::map<unsigned, std::string>& faults) {
    for (const auto& [node, fault] : faults) group->start(node, fault);
    group->await_all();
  }

  std::string only_id() const {
    const std::string listing = qhsm_ok(group->command("keys"));
    return listing.substr(listing.rfind('\n') + 1, 8);
  }

  void expect_key_to_outlive_a_refused_write() {
    const TokenKey key = generate_key(session, "ED25519", {{CKA_ID, "e"}});
    // With a little room the journal can be begun, and only the commit fails.
    for (const rlim_t room : {0, 5000}) {
      Child on_a_full_disk([&] {
        const rlimit limit{room, room};
        if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) {
          return 1;
        }
        const CK_RV rv = p11().C_DestroyObject(session, key.handle);
        return rv == CKR_DEVICE_ERROR || rv == CKR_DEVICE_MEMORY ? 0 : 2;
      });
      ASSERT_EQ(on_a_full_disk.wait(), 0);
    }
    EXPECT_HAS(qhsm_ok(group->command("keys")), "live");
    expect_all_sign({key});
    ASSERT_OK(p11().C_DestroyObject(session, key.handle));
    EXPECT_HAS(qhsm_ok(group->command("keys")), "retired");
  }
};

TEST_F(Distrust, AKeyThatNoNodeCouldRetireStaysUnderItsHandle) {
  begin({.nodes = 1, .threshold = 1}, "5");
  const TokenKey key = generate_key(session, "ED25519", {{CKA_ID, "e"}});
  group->crash(1);
  EXPECT_EQ(p11().C_DestroyObject(session, key.handle), CKR_DEVICE_ERROR);
  group->start(1);
  group->await_all();
  EXPECT_EQ(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}), std::vector{key.handle});
  expect_all_sign({key});
  EXPECT_OK(p11().C_DestroyObject(session, key.handle));
}

TEST_F(Distrust, TheWordOfOneNodeEndsNoKey) {
  begin({.nodes = 3});
  const TokenKey key = generate_key(session, "ED25519");
  const Words purge = group->signed_command("purge", {only_id(), "--live", "--yes"});
  qhsm_ok(purge + Words{"--out", home / "purge.toml"});

  group->crash(2);
  group->crash(3);
  EXPECT_EQ(p11().C_DestroyObject(session, key.handle), CKR_DEVICE_ERROR);
  expect_failure(group->command("submit", {home / "purge.toml"}), 1, "cannot purge");
  restart_nodes({{2, ""}, {3, ""}});
  group->crash(3);
  expect_all_sign({key});  // Node 1 was told nothing.

  restart_nodes({{2, "refuse"}, {3, ""}});
  group->crash(3);
  EXPECT_EQ(p11().C_DestroyObject(session, key.handle), CKR_DEVICE_ERROR);
  expect_failure(purge, 1, "never");

  restart_nodes({{2, ""}, {3, ""}});
  group->crash(3);
  EXPECT_OK(p11().C_DestroyObject(session, key.handle));
}

TEST_F(Distrust, NodesThatWereReplacedEndNoKey) {
  begin_with_own_copy({.nodes = 2, .threshold = 2}, "5");
  const TokenKey key = generate_key(session, "ED25519");
  const std::string change = home / "change.toml";
  qhsm_ok(
      group->signed_command("reshare", {"--out", change, "--remove", "1", "--remove", "2", "--add",
                                        group->make_node(3), "--add", group->make_node(4)}));
  for (const unsigned node : {3, 4}) group->join(node, change);
  qhsm_ok(group->command("submit", {change}));
  for (const unsigned node : {3, 4}) group->crash(node);
  EXPECT_EQ(p11().C_DestroyObject(session, key.handle), CKR_DEVICE_ERROR);
}

TEST_F(Distrust, ASessionKeyEndsThoughOnlyOneNodeHearsOfIt) {
  begin({.nodes = 2, .threshold = 2});
  const TokenKey key = generate_key(session, "ED25519", {{CKA_TOKEN, false}});
  const std::string id = only_id();
  group->crash(2);
  ASSERT_OK(p11().C_DestroyObject(session, key.handle));
  restart_nodes({{2, ""}});
  eventually("the key is erased", [&] { return !mentions(qhsm_ok(group->command("keys")), id); });
}

TEST_F(Distrust, ACertificateWrittenWithoutALoginIsNotPublished) {
  begin({.nodes = 1, .threshold = 1});
  const Template certificate{
      {CKA_CLASS, CKO_CERTIFICATE}, {CKA_CERTIFICATE_TYPE, CKC_X_509}, {CKA_TOKEN, true},
      {CKA_PRIVATE, false},         {CKA_SUBJECT, Bytes{0x30, 0}},     {CKA_ID, "e"}};
  ASSERT_OK(p11().C_Logout(session));
  session.create(certificate + Template{{CKA_VALUE, "planted"}});
  ASSERT_OK(session.login());
  session.create(certificate + Template{{CKA_VALUE, "genuine"}});
  generate_key(session, "ED25519", {{CKA_ID, "e"}});
  ASSERT_EQ(session.find({{CKA_CLASS, CKO_CERTIFICATE}}).size(), 2U);

  home.init_token("second", group->token_options());
  qhsm_ok(group->signed_command("grant", {"second", "--keys-of", "test"}));
  restart();
  const Session second(slot_of("second"));
  ASSERT_OK(second.login());
  const auto shared = second.find({{CKA_CLASS, CKO_CERTIFICATE}});
  ASSERT_EQ(shared.size(), 1U);
  EXPECT_EQ(text_of(second.get(shared[0], CKA_VALUE)), "genuine");
}

TEST_F(Distrust, ASplitKeyStillSignsIfTheStoreRefusesToDestroyIt) {
  begin({.nodes = 2, .threshold = 2});
  expect_key_to_outlive_a_refused_write();
}

TEST_F(Distrust, ARemoteKeyStillSignsIfTheStoreRefusesToDestroyIt) {
  begin({.nodes = 1, .threshold = 1});
  expect_key_to_outlive_a_refused_write();
}

TEST_F(Distrust, AReshareFailsIfTheOldNodesDropOffMidway) {
  begin({.nodes = 2, .threshold = 2});
  generate_key(session, "ED25519");
  restart_nodes({{1, "vanish"}, {2, "vanish"}});
  const std::string change = home / "change.toml";
  qhsm_ok(
      group->signed_command("reshare", {"--out", change, "--remove", "1", "--remove", "2", "--add",
                                        group->make_node(3), "--add", group->make_node(4)}));
  for (const unsigned node : {3, 4}) group->join(node, change);
  expect_failure(group->command("submit", {change}), 1, "it takes 2 of the old nodes");
}

// With 3-of-3, the admin always waits for the first node, and offers it the file first.
TEST_F(Distrust, OneNodeCannotVetoAGroupFile) {
  group.emplace(Shape{.nodes = 3, .threshold = 3});
  restart_nodes({{1, "refuse"}});
  qhsm_ok(group->signed_command("amend", {"--epoch", "7777"}));

  group->crash(3);
  expect_failure(group->signed_command("amend", {"--epoch", "8888"}), 1, "to enough nodes");
}

TEST_F(Distrust, OneNodeCannotInviteThePurgeOfALiveKey) {
  begin({.nodes = 2, .threshold = 2});
  generate_key(session, "ED25519");
  const std::string listing = qhsm_ok(group->command("keys"));
  const Words purge = group->signed_command("purge", {only_id(), "--yes"});

  restart_nodes({{1, "list-retired"}, {2, "list-late"}});
  EXPECT_EQ(qhsm_ok(group->command("keys")), listing);
  expect_failure(purge, 1, "is in use");
  restart_nodes({{1, "list-other-owner"}});
  expect_failure(purge + Words{"--live"}, 1, "the nodes disagree");
}

}  // namespace
}  // namespace qhsm::test
