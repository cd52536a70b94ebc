// `qhsm group`, and what its commands do to tokens that are in use.
#include <fmt/core.h>
#include <openssl/rsa.h>

#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "threshold/group_test.hpp"
#include "threshold/signing_load.hpp"

namespace qhsm::test {
namespace {

using nlohmann::json;

json json_of(const Words& words) { return json::parse(qhsm(words + Words{"--json"}).out); }

// What $(<FILE) gives after a value has been through an editor on Windows.
std::string as_retyped(std::string value) {
  for (char& letter : value) letter = static_cast<char>(std::toupper(letter));
  return "\xef\xbb\xbf" + value + "\r";
}

class Admin : public GroupTest {
 protected:
  json status() const { return json_of(group->command("status")); }
  json keys() const { return json_of(group->command("keys")); }
  std::string id_of(const std::string& type) const {
    for (const json& key : keys()) {
      if (key["type"] == type) return key["id"].get<std::string>().substr(0, 16);
    }
    throw std::runtime_error("the group has no key of type " + type);
  }
  void grant(const Words& words) const { qhsm_ok(group->signed_command("grant", words)); }

  // Another host's token, granted as in real life: by the key that it prints.
  Session second_host(const Words& grants) {
    home.init_token("second", group->token_options(false));
    const std::string info = qhsm_ok({"token", "info", "second"});
    const std::size_t line = info.find("client key");
    const std::string key = info.substr(info.find('\n', line) - 64, 64);
    grant(Words{"second", "--client-key", as_retyped(key)} + grants);
    restart();
    const Session second(slot_of("second"));
    must(second.login(), "C_Login");
    return second;
  }

  void await_private_keys(const Session& in, std::size_t count) const {
    eventually("the token listed the granted keys",
               [&] { return in.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).size() == count; });
  }
};

TEST_F(Admin, LocalMakesAGroupThatRidesOutOneFailureUntilItIsStopped) {
  const std::string folder = home / "trial";
  const OnExit stop([&] { qhsm({"group", "stop", folder}); });
  EXPECT_HAS(qhsm_ok({"group", "local", folder}), "2-of-4");
  const Words status{"group", "status", folder + "/group.toml"};
  EXPECT_EQ(qhsm(status).status, 0);
  const json healthy = json_of(status);
  std::map<std::string, int> may_be_down;
  for (const json& row : healthy["tolerance"]) {
    may_be_down[row["operation"]] = row["nodes_may_be_down"];
  }
  EXPECT_EQ(may_be_down,
            (std::map<std::string, int>{
                {"rsa", 2}, {"ecdsa", 1}, {"ed25519", 2}, {"ecdh", 2}, {"new keys", 0}}));
  EXPECT_GT(healthy["nodes"][3]["round_trip_ms"], 0);

  expect_failure({"group", "local", folder}, 1, "is not empty");
  EXPECT_HAS(qhsm_ok({"group", "stop", folder}), "4 nodes");
  expect_failure(status, 1, "degraded");
  EXPECT_EQ(json_of(status)["nodes"][0]["health"], "down");
  qhsm_ok({"group", "start", folder});
  EXPECT_EQ(qhsm(status).status, 0);
}

TEST_F(Admin, MistakesAreNamedAndChangeNothing) {
  begin({.nodes = 3});
  generate_key(session, "prime256v1");
  const std::string before = read_file(group->file());
  const std::string stranger = home / "stranger.key";
  qhsm_ok({"group", "keygen", stranger});
  expect_failure({"group", "keygen", stranger}, 1, "already exists");
  expect_failure({"group", "local", home / "g", "--nodes", "2", "--threshold", "3"}, 2,
                 "--threshold");
  expect_failure(group->command("refresh"), 2, "--admin-key");
  expect_failure(group->command("refresh", {"--admin-key", stranger}), 1,
                 "not the key of an admin");
  expect_failure(group->command("refresh", {"--admin-key", group->path("custodian1.key")}), 1,
                 "custodian");
  expect_failure(group->signed_command("grant", {"new"}), 1, "--client-key");
  expect_failure(group->signed_command("grant", {"test", "--quota", "9"}), 2, "COUNT/SECONDS");
  expect_failure(group->signed_command("revoke", {"nobody"}), 1, "no client nobody");
  expect_failure(group->signed_command("purge", {id_of("p256"), "--yes"}), 1, "is in use");
  expect_failure(group->signed_command("purge", {"0011223344556677", "--yes"}), 1, "no key's id");
  expect_failure(group->signed_command("reshare", {"--threshold", "3"}), 1, "ECDSA");
  expect_failure(group->signed_command("reshare", {"--add", group->make_node(4)}), 2, "--out");
  expect_failure(group->signed_command("amend"), 2, "nothing would change");
  expect_failure({"token", "init", "x", "--backend", "remote", "--group", group->file()}, 2,
                 "--backend threshold");
  expect_failure({"token", "init", "x", "--backend", "threshold"}, 2, "--group");
  EXPECT_EQ(read_file(group->file()), before);
  EXPECT_EQ(status()["generation"], 2);

  std::string edited = before;
  edited.replace(edited.find("= 300"), 5, "= 301");
  write_file(home / "edited.toml", edited);
  expect_failure({"group", "status", home / "edited.toml"}, 1, "any edit voids");

  std::string from_windows = "\xef\xbb\xbf";
  for (const char c : before) from_windows += c == '\n' ? "\r\n" : std::string(1, c);
  write_file(home / "windows.toml", from_windows);
  EXPECT_EQ(json_of({"group", "status", home / "windows.toml"})["healthy"], true);
}

TEST_F(Admin, TokensThatEnrolAtOnceAllGetIn) {
  group.emplace(Shape{});
  std::vector<std::future<std::string>> made;
  for (const char* label : {"a", "b", "c"}) {
    made.push_back(
        std::async([&, label] { return home.init_token(label, group->token_options()); }));
  }
  for (auto& each : made) each.get();
  EXPECT_EQ(status()["generation"], 4);
  EXPECT_EQ(status()["healthy"], true);
}

class BothKinds : public Admin, public ::testing::WithParamInterface<unsigned> {
 protected:
  void SetUp() override { begin({.nodes = GetParam(), .threshold = std::min(GetParam(), 2U)}); }
};

TEST_P(BothKinds, AGrantedHostSeesTheSameObjectsUntilItIsRevoked) {
  const std::vector<TokenKey> owned = one_key_of_each_protocol();
  const Session second = second_host({"--key", id_of("rsa1024")});
  await_private_keys(second, 1);
  const TokenKey rsa = find_again(second, owned[0]);
  EXPECT_EQ(second.find({{CKA_CLASS, CKO_PUBLIC_KEY}, {CKA_ID, "r"}}).size(), 1U);
  const Bytes bad = openssl_encrypt(*rsa.public_key, RSA_NO_PADDING, Bytes(128, 1));
  EXPECT_EQ(second.decrypt(mechanism(CKM_RSA_PKCS), rsa.handle, bad),
            session.decrypt(mechanism(CKM_RSA_PKCS), find_again(session, rsa).handle, bad))
      << "hosts that answer bad padding differently are an oracle";
  EXPECT_NE(p11().C_DestroyObject(second, rsa.handle), CKR_OK);

  grant({"second", "--keys-of", "test"});
  await_private_keys(second, 3);
  if (GetParam() > 1) qhsm_ok(group->signed_command("refresh"));
  const TokenKey ecdsa = find_again(second, owned[2]);
  expect_all_sign({rsa, ecdsa, find_again(second, owned[1])}, second);
  ASSERT_OK(session.set(find_again(session, owned[1]).handle, {{CKA_LABEL, "renamed"}}));
  eventually("the new label arrived",
             [&] { return second.find({{CKA_LABEL, "renamed"}}).size() == 1; });

  qhsm_ok(group->signed_command("revoke", {"second", "--keys-of", "test"}));
  EXPECT_EQ(try_signing(second, ecdsa), CKR_FUNCTION_REJECTED);
  EXPECT_OK(try_signing(second, rsa));
  qhsm_ok(group->signed_command("revoke", {"second"}));
  EXPECT_EQ(try_signing(second, rsa), CKR_FUNCTION_REJECTED);
  EXPECT_OK(try_signing(session, find_again(session, rsa)));
}

TEST_P(BothKinds, HostsAnswerBadPaddingAlikeWithAKeyThatGainedDecryption) {
  const TokenKey made =
      generate_key(session, "rsa1024", {{CKA_ID, "r"}, {CKA_DECRYPT, false}, {CKA_UNWRAP, false}});
  ASSERT_OK(session.set(made.handle, {{CKA_DECRYPT, true}}));
  const Session second = second_host({"--keys-of", "test"});
  await_private_keys(second, 1);
  const Bytes bad = openssl_encrypt(*made.public_key, RSA_NO_PADDING, Bytes(128, 1));
  const auto answer = [&](const Session& host) {
    Bytes plain(128);
    CK_ULONG size = plain.size();
    CK_MECHANISM how = mechanism(CKM_RSA_PKCS);
    must(p11().C_DecryptInit(host, &how, find_again(host, made).handle), "C_DecryptInit");
    // A remote node refuses a use that the key was not made for.
    const CK_RV rv = p11().C_Decrypt(host, in(bad), bad.size(), plain.data(), &size);
    EXPECT_EQ(rv == CKR_OK, GetParam() > 1);
    return plain;
  };
  EXPECT_EQ(answer(second), answer(session));
}

TEST_P(BothKinds, ADestroyedKeyIsRetiredAndOnlyAnAdminErasesIt) {
  const TokenKey key = generate_key(session, "ED25519", {{CKA_ID, "e"}});
  const std::string id = id_of("ed25519");
  const TokenKey passing = generate_key(session, "prime256v1", {{CKA_TOKEN, false}});
  EXPECT_EQ(keys().size(), 2U);
  ASSERT_OK(p11().C_DestroyObject(session, passing.handle));
  ASSERT_OK(p11().C_DestroyObject(session, key.handle));
  ASSERT_EQ(keys().size(), 1U) << "a session key is erased";
  EXPECT_EQ(keys()[0]["state"], "retired");

  qhsm_ok(group->signed_command("unretire", {id}));
  await_private_keys(session, 1);
  const TokenKey back = find_again(session, key);
  EXPECT_OK(try_signing(session, back));

  qhsm_ok(group->signed_command("purge", {id, "--live", "--yes"}));
  EXPECT_TRUE(keys().empty());
  await_private_keys(session, 0);
}

TEST_P(BothKinds, AQuotaHoldsAndCanBeUsedUp) {
  const TokenKey key = generate_key(session, "rsa1024");
  grant({"test", "--quota", "12/86400"});
  int allowed = 0;
  for (int turn = 0; turn < 20; ++turn) {
    const CK_RV rv = try_signing(session, key);
    ASSERT_TRUE(rv == CKR_OK || rv == CKR_FUNCTION_REJECTED) << rv;
    allowed += rv == CKR_OK;
  }
  EXPECT_LE(allowed, 12);
  EXPECT_GE(allowed, 8);
  grant({"test", "--quota", "none"});
  EXPECT_OK(try_signing(session, key));
}

TEST_P(BothKinds, ABackupRestoresEveryKeyOnNewNodes) {
  const unsigned n = GetParam();
  const std::vector<TokenKey> owned = one_key_of_each_protocol();
  qhsm_ok(group->signed_command("backup", {"--into", home / "backup"}));
  const std::string change = home / "restore.toml";
  const std::string pin = status()["pin"];
  Words restore{"--out", change};
  for (unsigned node = 1; node <= n; ++node) {
    group->crash(node);
    restore = restore + Words{"--node", group->make_node(n + node)};
  }
  const std::vector<unsigned> used = n == 1 ? std::vector{1U} : std::vector{1U, 3U};
  const auto backup = [&](unsigned node) {
    return home / fmt::format("backup/node{}.backup", node);
  };
  const auto load = [&](unsigned node, unsigned custodian) {
    return Words{
        "group",      "load-backup",     change,
        backup(node), "--custodian-key", group->path(fmt::format("custodian{}.key", custodian))};
  };
  for (const unsigned node : used) restore = restore + Words{"--backup", backup(node)};
  qhsm_ok(group->signed_command("restore", restore));
  for (unsigned node = 1; node <= n; ++node) group->join(n + node, change);
  if (n > 1) expect_failure(load(1, 2), 1, "custodian");
  if (n == 1) expect_failure(load(1, 1), 1, "--pin");
  expect_failure(load(1, 1) + Words{"--pin", std::string(32, '0')}, 1, "that pin");
  for (const unsigned node : used) {
    qhsm_ok(load(node, node) + (n == 1 ? Words{"--pin", pin} : Words{}));
  }
  qhsm_ok(group->command("submit", {change}));

  expect_all_sign(owned);
  restart();
  for (const TokenKey& key : owned) EXPECT_OK(try_signing(session, find_again(session, key)));
}

INSTANTIATE_TEST_SUITE_P(, BothKinds, ::testing::Values(3U, 1U),
                         [](const auto& info) { return info.param == 1 ? "remote" : "threshold"; });

TEST_F(Admin, SigningGoesOnWhileEveryNodeIsReplaced) {
  begin_with_own_copy({.nodes = 3, .epoch_seconds = 1}, "60");
  const std::vector<TokenKey> owned = one_key_of_each_protocol();
  const SigningLoad load(session, owned);
  const std::string change = home / "change.toml";
  qhsm_ok(group->signed_command("reshare", {"--out", change, "--remove", "1", "--remove", "2",
                                            "--remove", "3", "--add", group->make_node(4), "--add",
                                            group->make_node(5), "--add", group->make_node(6)}));
  for (const unsigned node : {4, 5, 6}) group->join(node, change);
  qhsm_ok(group->command("submit", {change}));
  load.await(9);
  const TokenKey later = generate_key(session, "secp384r1");
  for (const unsigned node : {1, 2, 3}) group->crash(node);
  load.await(9);
  EXPECT_EQ(load.failed() + load.wrong(), 0U);

  restart();  // The token has saved the new generation.
  for (const TokenKey& key : {owned[0], owned[1], owned[2], later}) {
    EXPECT_OK(try_signing(session, find_again(session, key)));
  }
}

TEST_F(Admin, ACustodianSendsNoShareToAGroupThatOnlyListsTheSameNodes) {
  begin({.nodes = 2, .threshold = 2});
  generate_key(session, "ED25519");
  qhsm_ok(group->signed_command("backup", {"--into", home / "backup"}));
  const std::string other = home / "other.toml";
  const std::string change = home / "restore.toml";
  const Words key{"--admin-key", home / "other.key"};
  qhsm_ok({"group", "keygen", key[1]});
  Words init{"group", "init", other};
  Words restore{"group", "restore", other, "--out", change};
  for (const unsigned node : {1, 2}) {
    const std::string identity =
        run_ok({required_env("QHSM_TEST_NODE"), "identity", group->folder(node)});
    init = init + Words{"--node",
                        fmt::format("unix:{}{}={}", home / "none", node, identity.substr(0, 64))};
    restore = restore + Words{"--node", group->make_node(2 + node), "--backup",
                              home / fmt::format("backup/node{}.backup", node)};
  }
  qhsm_ok(init + key);
  qhsm_ok(restore + key);
  group->join(3, change);
  group->join(4, change);
  expect_failure({"group", "load-backup", change, home / "backup/node1.backup", "--custodian-key",
                  group->path("custodian1.key")},
                 1, "not of the group in this file");
}

TEST_F(Admin, AReshareCanAddEcdsa) {
  begin({.nodes = 2, .threshold = 2});
  const TokenKey rsa = generate_key(session, "rsa1024");
  qhsm_ok(group->signed_command("reshare",
                                {"--out", home / "grow.toml", "--add", group->make_node(3)}));
  group->join(3, home / "grow.toml");
  qhsm_ok(group->command("submit", {home / "grow.toml"}));
  restart();
  expect_all_sign({find_again(session, rsa), generate_key(session, "prime256v1")});
}

TEST_F(Admin, AQuorumSignsOfflineAndNothingLessCounts) {
  begin({.nodes = 3});
  const std::string bob = home / "bob.key";
  qhsm_ok(group->signed_command(
      "amend", {"--add-admin", "bob=" + qhsm_ok({"group", "keygen", bob}), "--quorum", "2"}));
  expect_failure(group->signed_command("revoke", {"test"}), 1, "1 more of the admins");

  const std::string change = home / "change.toml";
  qhsm_ok(group->signed_command("amend", {"--epoch", "77", "--out", change}));
  expect_failure(group->command("submit", {change}), 1, "needs 2");
  expect_failure({"group", "sign", change, "--admin-key", bob}, 2, "--yes");
  EXPECT_EQ(status()["epoch_s"], 300);
  EXPECT_HAS(qhsm_ok({"group", "sign", change, "--admin-key", bob, "--yes"}),
             "- epoch 300 s\n+ epoch 77 s");
  qhsm_ok(group->command("submit", {change}));
  EXPECT_EQ(status()["epoch_s"], 77);

  const std::string order = home / "order.toml";
  qhsm_ok(group->signed_command("refresh", {"--out", order}));
  expect_failure(group->command("submit", {order}), 1, "needs 2");
  EXPECT_HAS(qhsm_ok({"group", "sign", order, "--admin-key", bob, "--yes"}), "order: refresh");
  qhsm_ok(group->command("submit", {order}));
  EXPECT_EQ(qhsm(group->command("submit", {order})).status, 1) << "an order works once";
}

TEST_F(Admin, AuditLogsShowThatLoadIsSpreadAndThatANodeWasRolledBack) {
  begin({.nodes = 4});
  const TokenKey key = generate_key(session, "rsa1024");
  group->crash(1);
  std::filesystem::copy(group->folder(1), home / "snapshot");
  group->start(1);
  group->await_all();
  const auto audit = [&](unsigned node, const Words& more = {}) {
    return group->signed_command("audit", Words{std::to_string(node)} + more);
  };
  const auto by_client = [&](unsigned node) {
    const json log = json_of(audit(node));
    EXPECT_EQ(log["verified"], true);
    return std::ranges::count_if(log["events"], [](const json& event) {
      return event["actor"].get<std::string>().find("test") != std::string::npos;
    });
  };
  for (int turn = 0; turn < 40; ++turn) ASSERT_OK(try_signing(session, key));
  // A node that is slow for a moment sits out some turns.
  eventually("every node had its share of the load", [&] {
    for (int turn = 0; turn < 4; ++turn) must(try_signing(session, key), "signing");
    return std::min({by_client(1), by_client(2), by_client(3), by_client(4)}) >= 15;
  });

  const std::string checkpoint = json_of(audit(1))["checkpoint"];
  qhsm_ok(audit(1, {"--expect", checkpoint}));
  qhsm_ok(audit(1, {"--expect", as_retyped(checkpoint)}));
  expect_failure(audit(1, {"--expect", checkpoint.substr(0, 20)}), 2, "is not a checkpoint");
  group->crash(1);
  std::filesystem::remove_all(group->folder(1));
  std::filesystem::rename(home / "snapshot", group->folder(1));
  group->start(1);
  expect_failure(audit(1, {"--expect", checkpoint}), 1, "does not verify");
}

}  // namespace
}  // namespace qhsm::test
