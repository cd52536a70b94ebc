// The client inside the module, against groups of several shapes and nodes that fail.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "threshold/group_test.hpp"
#include "threshold/signing_load.hpp"

namespace qhsm::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Descriptors by inode. Only connections to nodes are TCP sockets here.
std::map<ino_t, int> connections() {
  std::map<ino_t, int> found;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    int domain = 0;
    socklen_t size = sizeof domain;
    struct stat status{};
    if (fd > STDERR_FILENO && getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 &&
        domain == AF_INET && fstat(fd, &status) == 0) {
      found[status.st_ino] = fd;
    }
  }
  return found;
}

class Shapes : public GroupTest,
               public ::testing::WithParamInterface<std::pair<unsigned, unsigned>> {};

TEST_P(Shapes, SignAcrossEpochsAndWithOnlyKNodes) {
  const auto [k, n] = GetParam();
  begin({.nodes = n, .threshold = k, .epoch_seconds = 1});
  std::vector<TokenKey> keys{import_key(session, "rsa2048"), generate_key(session, "ED25519")};
  const TokenKey agreeing = generate_key(session, "secp384r1", {{CKA_SIGN, false}});
  if (n >= 2 * k - 1) {
    keys.push_back(generate_key(session, "prime256v1"));
  } else {
    CK_MECHANISM_INFO info;
    EXPECT_EQ(p11().C_GetMechanismInfo(slot, CKM_ECDSA, &info), CKR_MECHANISM_INVALID);
    EXPECT_ANY_THROW(generate_key(session, "prime256v1"));
  }
  expect_all_sign(keys);
  qhsm_ok(group->signed_command("refresh"));
  expect_all_sign(keys);

  keys.resize(2);
  for (unsigned node = 1; node <= n - k; ++node) group->crash(node);
  expect_all_sign(keys);
  EXPECT_OK(try_agreeing(session, agreeing));
}

INSTANTIATE_TEST_SUITE_P(, Shapes,
                         ::testing::Values(std::pair{2U, 2U}, std::pair{2U, 3U}, std::pair{3U, 5U},
                                           std::pair{10U, 10U}),
                         [](const auto& info) {
                           return std::to_string(info.param.first) + "of" +
                                  std::to_string(info.param.second);
                         });

using Client = GroupTest;

TEST_F(Client, NoSignatureFailsWhileEpochsPass) {
  begin({.epoch_seconds = 1});
  const SigningLoad load(session, one_key_of_each_protocol());
  for (int epoch = 0; epoch < 4; ++epoch) {
    load.await(15);
    qhsm_ok(group->signed_command("refresh"));
  }
  std::this_thread::sleep_for(1500ms);
  load.await(15);
  EXPECT_EQ(load.failed() + load.wrong(), 0U);
  EXPECT_EQ(home.log().find("suspect"), std::string::npos);
}

class BadNode : public GroupTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(BadNode, IsRoutedAroundAndNamed) {
  begin({.nodes = 4});
  std::vector<TokenKey> keys = one_key_of_each_protocol();
  keys.push_back(generate_key(session, "secp384r1"));
  const std::string& fault = GetParam();
  if (fault == "frozen") group->signal(2, SIGSTOP);
  if (fault == "dead") group->crash(2);
  const char* verdict = fault == "dead"  ? "is unreachable"
                        : fault == "lie" ? "is a suspect"
                                         : "is slow";

  for (const TokenKey& key : keys) {
    SCOPED_TRACE(key.kind);
    if (fault == "lie" || fault == "dawdle") {
      group->start(2, fault);
      group->await_all();
    }
    restart();  // So that each protocol has to find out for itself.
    const TokenKey found = find_again(session, key);
    const std::size_t seen = home.log().size();
    const auto start = Clock::now();
    const auto named = [&] {
      std::istringstream lines(home.log().substr(seen));
      for (std::string line; std::getline(lines, line);) {
        if (line.find(verdict) == line.npos) continue;
        if (line.find("node 2 (") != line.npos) return true;
        EXPECT_NE(fault, "lie") << "an honest node is blamed: " << line;
      }
      return false;
    };
    for (int turn = 0; turn < 8; ++turn) {
      ASSERT_OK(key.kind == "secp384r1" ? try_agreeing(session, found)
                                        : try_signing(session, found));
    }
    EXPECT_TRUE(named());
    EXPECT_LT(Clock::now() - start, 20s) << "it waited for the node";
  }
}

INSTANTIATE_TEST_SUITE_P(, BadNode, ::testing::Values("dead", "frozen", "dawdle", "lie"),
                         [](const auto& info) { return info.param; });

TEST_F(Client, AWrongResultIsNeverReleased) {
  begin({.nodes = 3});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  home.init_token("hasty", group->token_options(true, "0.5"));
  qhsm_ok(group->signed_command("grant", {"hasty", "--keys-of", "test"}));
  restart();
  const Session hasty(slot_of("hasty"));
  ASSERT_OK(hasty.login());
  eventually("the keys were listed",
             [&] { return hasty.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).size() == 3; });
  group->start(1, "lie");
  group->start(2, "lie");
  group->await_all();
  for (const TokenKey& key : keys) {
    EXPECT_EQ(try_signing(hasty, find_again(hasty, key)), CKR_DEVICE_ERROR) << key.kind;
  }
}

TEST_F(Client, TooFewNodesFailByTheDeadlineAndRecover) {
  begin({.nodes = 3}, "2");
  std::vector<TokenKey> keys;
  eventually("a busy machine made the keys in time", [&] {
    try {
      keys = one_key_of_each_protocol();
    } catch (const std::runtime_error&) {
      return false;
    }
    return true;
  });
  group->crash(1);
  group->signal(2, SIGSTOP);

  CK_MECHANISM how = mechanism(CKM_SHA256_RSA_PKCS);
  CK_ULONG size = 0;
  const Session querying(slot);
  ASSERT_OK(p11().C_SignInit(querying, &how, keys[0].handle));
  EXPECT_OK(p11().C_Sign(querying, in(kUserPin), 1, nullptr, &size)) << "a length needs no node";
  EXPECT_EQ(size, 128U);

  std::vector<std::jthread> threads;
  threads.reserve(keys.size());
  for (const TokenKey& key : keys) {
    threads.emplace_back([&] {
      const Session own(slot);
      const auto start = Clock::now();
      EXPECT_EQ(try_signing(own, key), CKR_DEVICE_ERROR) << key.kind;
      EXPECT_GE(Clock::now() - start, 2s);
      EXPECT_LT(Clock::now() - start, 4s);
    });
  }
  threads.clear();
  EXPECT_HAS(home.log(), "cannot sign in time: node 1 (");
  EXPECT_FALSE(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_ID, "r"}}).empty());

  group->start(1);
  group->signal(2, SIGCONT);
  group->await_all();
  for (const TokenKey& key : keys) {
    eventually("signing recovered", [&] { return try_signing(session, key) == CKR_OK; });
  }
}

TEST_F(Client, KeepsConnectionsAndLeavesNoOtherTrace) {
  begin({.nodes = 3});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  const auto files = [&] {
    std::map<fs::path, fs::file_time_type> times;
    for (const auto& entry : fs::recursive_directory_iterator(home / "tokens")) {
      times[entry.path()] = entry.last_write_time();
    }
    return times;
  };
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  const auto files_before = files();
  const auto threads_before = threads();
  std::set<ino_t> ever;
  for (int turn = 0; turn < 150; ++turn) {
    ASSERT_OK(try_signing(session, keys[turn % 3]));
    for (const auto& each : connections()) ever.insert(each.first);
  }
  // One to each node; a stall of the machine can cost a few more.
  EXPECT_GE(ever.size(), 3U);
  EXPECT_LE(ever.size(), 12U);
  EXPECT_EQ(files(), files_before);
  EXPECT_EQ(threads(), threads_before);

  Child child([] { return static_cast<int>(connections().size()); });
  EXPECT_EQ(child.wait(), 0) << "a child holds its parent's sockets";
  ASSERT_OK(p11().C_Finalize(nullptr));
  EXPECT_TRUE(connections().empty());
}

TEST_F(Client, ReconnectsWhenConnectionsWereDroppedWithOrWithoutAWord) {
  begin({.nodes = 3});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  std::vector<FileDescriptor> far_ends;
  for (const bool silently : {true, false}) {
    for (const TokenKey& key : keys) {
      expect_all_sign({key});
      for (const auto& [inode, fd] : connections()) {
        int ends[2];
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        const FileDescriptor near_end(ends[0]);
        FileDescriptor far_end(ends[1]);
        dup3(near_end.get(), fd, O_CLOEXEC);
        // Writing to a closed one raises SIGPIPE, unless the module prevents it.
        if (silently) far_ends.push_back(std::move(far_end));
      }
      const auto start = Clock::now();
      EXPECT_OK(try_signing(session, key)) << key.kind;
      EXPECT_LT(Clock::now() - start, 10s);
    }
  }
}

TEST_F(Client, NodesThatCrashDuringRefreshLoseNoKeyAndSpoilNoSignature) {
  begin({.nodes = 4, .epoch_seconds = 1});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  const SigningLoad load(session, keys);
  std::mt19937 random(1);
  for (int crashes = long_mode() ? 100 : 10; crashes > 0; --crashes) {
    const Child refresh =
        Child::spawn(Words{required_env("QHSM_TEST_CLI")} + group->signed_command("refresh"),
                     home / "refresh.log");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 80'000));
    const unsigned node = 1 + random() % 4;
    group->crash(node);
    load.await(3);
    group->start(node);
    group->await_all();
  }
  EXPECT_EQ(load.wrong(), 0U);
  EXPECT_EQ(load.failed(), 0U);

  // Each node must still have a good share of each key.
  qhsm_ok(group->signed_command("refresh"));
  for (const unsigned node : {1, 2}) {
    group->crash(node);
    expect_all_sign(keys);
    group->start(node);
    group->await_all();
  }
  EXPECT_EQ(home.log().find("wrong result"), std::string::npos);
}

using Remote = GroupTest;

TEST_F(Remote, ARestartedNodeIsPickedUp) {
  begin({.nodes = 1, .threshold = 1});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  expect_all_sign(keys);
  group->crash(1);
  group->start(1);
  expect_all_sign(keys);
  group->start(1);
  EXPECT_OK(try_agreeing(session, generate_key(session, "X25519")));
}

TEST_F(Remote, AWrongResultIsNeverReleased) {
  begin({.nodes = 1, .threshold = 1, .unix_sockets = true});
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  group->start(1, "lie-whole");
  for (const TokenKey& key : keys) EXPECT_EQ(try_signing(session, key), CKR_DEVICE_ERROR);
  EXPECT_HAS(home.log(), "the node gave a wrong RSA result");
  EXPECT_HAS(home.log(), "the node gave a wrong signature");
}

}  // namespace
}  // namespace qhsm::test
