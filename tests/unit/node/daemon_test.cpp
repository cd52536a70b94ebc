// The process: its folder, its limits, and what it tells the world around it.
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <random>

#include "cluster.hpp"
#include "crypto/hedge.hpp"
#include "support/command_line.hpp"
#include "threshold/node/directory.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::node {
namespace {

using Daemon = Cluster;
using Footprint = Cluster;
using test::mentions;

std::string free_loopback_address() {
  const FileDescriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

void wait_for(const FileDescriptor& socket, short event) {
  pollfd wanted{socket.get(), event};
  if (poll(&wanted, 1, static_cast<int>(kPatience / 1ms)) != 1) throw std::runtime_error("timeout");
}

FileDescriptor dial(const std::string& address, std::string_view greeting = {}) {
  FileDescriptor socket = start_connecting(resolve(address).front());
  wait_for(socket, POLLOUT);
  if (!greeting.empty()) send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL);
  return socket;
}

// Until the node closes it.
std::string read_all(const FileDescriptor& socket) {
  std::string text;
  for (std::array<char, 4096> buffer{};;) {
    wait_for(socket, POLLIN);
    const ssize_t count = recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return text;
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

// "VmRSS" or "VmHWM", the peak.
std::size_t memory_mib(pid_t pid, const std::string& field) {
  const std::string text = test::run_ok({"cat", "/proc/" + std::to_string(pid) + "/status"});
  return std::stoul(text.substr(text.find(field) + field.size() + 1)) / 1024;
}

test::Finished qhsm_node(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), test::required_env("QHSM_TEST_NODE"));
  return test::run(arguments);
}

void allow_many_sockets() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

TEST_F(Daemon, StrangersAndStalledPeersAreDroppedWhileOthersAreServed) {
  allow_many_sockets();
  const std::string address = free_loopback_address();
  found(1, 1, [&](GroupFile& file) { file.nodes[0].address = address; });
  EXPECT_THROW(line(Actor(), 1).ask(GetStatus{}), ChannelError);
  EXPECT_FALSE(mentions(read_all(dial(address, "GET / HTTP/1.0\r\n\r\n")), "HTTP"));

  Line early = line(alice, 1);
  early.ask(GetStatus{});
  std::vector<FileDescriptor> idle;
  idle.reserve(800);
  // Half are silent, and half stop within a TLS record.
  for (int i = 0; i < 800; ++i) idle.push_back(dial(address, i % 2 == 0 ? "" : "\x16\x03\x01\x01"));
  EXPECT_EQ(line(bob, 1).verdict(GetStatus{}), "ok");

  // A channel sends the rest of a long message only when it is driven, and this one is not.
  Line stalled = line(bob, 1);
  stalled.ask(GetStatus{});
  const int small = 4096;
  setsockopt(stalled.channel().fd(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
  stalled.channel().send(Bytes(kMaxMessageSize));
  pollfd hang_up{stalled.channel().fd(), POLLRDHUP};
  EXPECT_EQ(poll(&hang_up, 1, static_cast<int>(kPatience / 1ms)), 1);
  for (const FileDescriptor& socket : idle) EXPECT_EQ(read_all(socket), "");
  EXPECT_EQ(early.verdict(GetStatus{}), "ok");
}

TEST_F(Daemon, MalformedMessagesAreRefusedAndHarmNothing) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  Line garbled = line(alice, 1);
  garbled.channel().send(bytes_of("not CBOR"));
  EXPECT_EQ(garbled.verdict(), "invalid");
  EXPECT_TRUE(garbled.is_dropped());

  Line to_node = line(alice, 1);
  const Bytes envelope = to_bytes(encode(Kind::rsa_share, 1, 0, Done{}).expose().first(5));
  for (const Bytes& body : {Bytes(100000, 0x81), from_hex("9bffffffffffffffff").value(),
                            from_hex("835bffffffffffffffff").value()}) {
    to_node.channel().send(concat({envelope, body}));
    EXPECT_EQ(to_node.verdict(), "invalid");
  }
  // Real requests with a changed byte, which also go to the handler of every other kind.
  const std::vector<Bytes> seeds{
      to_bytes(encode_request(1, RsaShare{key.record.id, key.hash, Bytes(128, 1)}).expose()),
      to_bytes(encode_request(1, OfferRecords{{key}}).expose()),
      to_bytes(encode_request(1, OfferGroupFiles{history->files_after(0)}).expose()),
      to_bytes(encode_request(1, FrostCommit{key.record.id, key.hash, {1, 2}, {1}}).expose())};
  std::mt19937 random(1);
  for (int i = 0; i < (test::long_mode() ? 50000 : 1000); ++i) {
    Bytes message = seeds[random() % seeds.size()];
    if (i % 4 == 0) message[2] = static_cast<std::uint8_t>(random() % 24);
    message[5 + random() % (message.size() - 5)] = static_cast<std::uint8_t>(random());
    to_node.channel().send(message);
    ASSERT_NE(to_node.verdict(), "failed") << to_hex(message);
  }
  EXPECT_TRUE(signs_rsa(key.record.id, {1, 2}));
}

TEST_F(Daemon, MetricsCountUsesAndShowBatches) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  const std::string address = free_loopback_address();
  stop(1);
  start(1, {"--metrics", address});
  Line to_node = line(alice, 1);
  to_node.ask(GetStatus{});
  // The requests pile up while the node is stopped.
  kill(pid(1), SIGSTOP);
  for (int i = 0; i < 32; ++i) to_node.send(RsaShare{key.record.id, key.hash, Bytes(128, 1)});
  kill(pid(1), SIGCONT);
  for (int i = 0; i < 32; ++i) EXPECT_EQ(to_node.verdict(), "ok");
  EXPECT_EQ(rsa_verdict(bob, 1, key), "not_granted");

  const FileDescriptor silent = dial(address);
  const std::string page = read_all(dial(address, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"));
  EXPECT_TRUE(page.starts_with("HTTP/1.1 200 OK\r\n")) << page;
  for (const char* sample : {"\nqhsm_node_operations_total{operation=\"rsa\"} 32\n",
                             "\nqhsm_node_refusals_total{reason=\"not_granted\"} 1\n",
                             "\n# TYPE qhsm_node_keys gauge\nqhsm_node_keys 1\n"}) {
    EXPECT_TRUE(mentions(page, sample));
  }
  const std::string passes = "\nqhsm_node_rsa_passes_total ";
  EXPECT_LT(std::stoi(page.substr(page.find(passes) + passes.size())), 32);
  EXPECT_TRUE(read_all(dial(address, "GET /keys HTTP/1.1\r\n\r\n")).starts_with("HTTP/1.1 404"));
  EXPECT_EQ(read_all(dial(address, std::string(20000, 'x'))), "");
}

TEST_F(Daemon, TakesItsCredentialFromSystemdAndReportsReadiness) {
  found(1, 1);
  EXPECT_EQ(running_daemon(folder(1)), pid(1));
  EXPECT_TRUE(mentions(qhsm_node({"serve", folder(1)}).err, "is running"));
  EXPECT_EQ(test::read_file(folder(1) + "/pid"), std::to_string(pid(1)) + "\n");
  stop(1, SIGKILL);
  EXPECT_EQ(running_daemon(folder(1)), 0);

  std::filesystem::rename(folder(1) + "/credential", dir / "credential");
  const test::Finished locked_out = qhsm_node({"serve", folder(1)});
  EXPECT_EQ(locked_out.status, 1);
  EXPECT_TRUE(mentions(locked_out.err, folder(1) + "/credential"));

  const FileDescriptor manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const Endpoint place = resolve("unix:" + dir / "notify").front();
  ASSERT_EQ(bind(manager.get(), reinterpret_cast<const sockaddr*>(&place.address), place.size), 0);
  test::Child node = test::Child::spawn(
      {"env", "NOTIFY_SOCKET=" + dir / "notify", "CREDENTIALS_DIRECTORY=" + dir.path().string(),
       test::required_env("QHSM_TEST_NODE"), "serve", folder(1)},
      dir / "log");
  wait_for(manager, POLLIN);
  std::array<char, 64> state{};
  recv(manager.get(), state.data(), state.size() - 1, 0);
  EXPECT_STREQ(state.data(), "READY=1");
  EXPECT_TRUE(status(1).set_up);
  EXPECT_EQ(node.kill(SIGTERM), 0);
  EXPECT_FALSE(std::filesystem::exists(folder(1) + "/pid"));
}

TEST_F(Daemon, CommandsMakeANodeAndPinOneGroup) {
  const std::string made = dir / "made";
  const test::Finished init = qhsm_node({"init", made});
  ASSERT_EQ(init.status, 0) << init.err;
  EXPECT_EQ(init.out, to_hex(node_identity({made})) + "\n");
  EXPECT_EQ(qhsm_node({"identity", made}).out, init.out);
  EXPECT_TRUE(mentions(qhsm_node({"init", made}).err, "holds a node already"));
  EXPECT_TRUE(mentions(qhsm_node({"serve", made}).err, "has joined no group"));
  for (const char* file : {"", "/credential", "/node.db"}) {
    struct stat status{};
    ASSERT_EQ(stat((made + file).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 077, 0U) << file;
  }

  const auto join_with = [&](const IdentityKey& listed, bool signed_by_admin) {
    GroupFile file = first_group_file("pinned");
    file.k = 1;
    file.nodes = {{"localhost:7400", listed}};
    file.admins = {{"admin", admin.key()}};
    endorse(file, signed_by_admin ? admin.identity() : alice.identity());
    test::write_file(dir / "group.toml", format_group({&file, 1}));
    return qhsm_node({"join", made, dir / "group.toml"});
  };
  EXPECT_TRUE(mentions(join_with(bob.key(), true).err, "does not list this node"));
  EXPECT_TRUE(mentions(join_with(node_identity({made}), false).err, "0 valid signatures"));
  EXPECT_EQ(join_with(node_identity({made}), true).status, 0);
  EXPECT_TRUE(mentions(join_with(node_identity({made}), true).err, "another group"));
  EXPECT_TRUE(mentions(qhsm_node({"audit", made}).out, "generation=1"));

  add_node();
  EXPECT_TRUE(
      mentions(qhsm_node({"audit", made, "--credential-file", folder(1) + "/credential"}).err,
               "another node's credential"));
}

// Never make the sample anew: it stands for the folders that users have.
TEST_F(Daemon, ServesAFolderOfTheFirstFormat) {
  std::filesystem::copy(test::required_env("QHSM_TEST_SOURCE") + "/tests/unit/node/format1",
                        folder(1));
  const History pinned(parse_group(test::read_file(folder(1) + "/group.toml")));
  const NodeEntry entry{"unix:" + dir / "socket", pinned.newest().nodes.at(0).identity};
  test::Child node = test::Child::spawn(
      {test::required_env("QHSM_TEST_NODE"), "serve", folder(1), "--listen", entry.address},
      dir / "log");
  const Actor reader(observer_of(pinned.newest()));
  Status found;
  ASSERT_TRUE(eventually([&] { return (found = Line(reader, entry).ask(GetStatus{})).set_up; }));
  EXPECT_EQ(found.group, pinned.membership()->hash);
  EXPECT_EQ(found.keys, 2U);
  EXPECT_EQ(found.retired_keys, 1U);
  EXPECT_EQ(node.kill(SIGTERM), 0);
  EXPECT_EQ(qhsm_node({"audit", folder(1)}).status, 0);
}

TEST_F(Footprint, UnfinishedMessagesOfOneIdentityShareOneBudget) {
  found(1, 1);
  std::vector<Line> lines;
  for (int i = 0; i < 24; ++i) {
    Line& stalled = lines.emplace_back(line(bob, 1));
    try {
      stalled.ask(GetStatus{});
      stalled.channel().send(Bytes(kMaxMessageSize));
      while (stalled.channel().unsent_bytes() > kMaxMessageSize / 4) {
        pollfd room{stalled.channel().fd(), POLLOUT};
        poll(&room, 1, 1000);
        stalled.channel().flush();
      }
    } catch (const ChannelError&) {
      lines.pop_back();
    }
  }
  EXPECT_LT(lines.size(), 24U);
  EXPECT_EQ(line(alice, 1).verdict(GetStatus{}), "ok");
  EXPECT_LT(memory_mib(pid(1), "VmHWM"), 160U);
}

TEST_F(Footprint, IdleNodeWithAThousandKeysStaysUnder64MiB) {
  found(2, 2);
  const KeyPair pair = generate_key_pair(
      {.domain = {.exponent = {1, 0, 1}}, .bits = test::long_mode() ? 2048U : 1024U});
  std::array lines{line(alice, 1), line(alice, 2)};
  for (Line& each : lines) each.ask(GetStatus{});
  for (int batch = 0; batch < 50; ++batch) {
    for (int i = 0; i < 20; ++i) {
      threshold::Creation creation = split_key(*history->membership(), alice.key(), {.sign = true},
                                               pair, unix_time_ms(), hedge);
      for (const std::size_t node : {0U, 1U}) {
        lines[node].send(CreateKey{std::move(creation.requests[node])});
      }
    }
    for (int i = 0; i < 40; ++i) ASSERT_EQ(lines[i % 2].verdict(), "ok");
  }
  observe(1).ask(SubmitOrder{order(Action::refresh)});
  EXPECT_EQ(status(1).keys, 1000U);
  RecordProperty("mib_after_refresh", std::to_string(memory_mib(pid(1), "VmRSS")));
  EXPECT_LT(memory_mib(pid(1), "VmRSS"), 64U);
  stop(2);
  start(2);
  EXPECT_LT(memory_mib(pid(2), "VmRSS"), 64U);

  std::size_t listed = 0;
  ListKeys request;
  for (bool more = true; more;) {
    const KeyList page = line(alice, 2).ask(request);
    listed += page.keys.size();
    request.after = page.keys.back().id;
    more = page.more;
  }
  EXPECT_EQ(listed, 1000U);
}

}  // namespace
}  // namespace qhsm::node
