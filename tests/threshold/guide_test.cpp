// Follows docs/operations.md, command by command, while a token signs. Each machine is a network
// namespace with a folder of its own; the test itself is web1, and holds the bridge.
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include <sstream>

#include "threshold/group_test.hpp"
#include "threshold/signing_load.hpp"

namespace qhsm::test {
namespace {

namespace fs = std::filesystem;

struct Step {
  Words machines;
  std::string command;
};

// The commands of the `console` blocks, by the heading above them.
std::map<std::string, std::vector<Step>> steps_in(const std::string& guide) {
  std::map<std::string, std::vector<Step>> steps;
  std::istringstream lines(guide);
  std::string heading;
  bool in_block = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("## ")) heading = line.substr(3);
    if (line.starts_with("```")) {
      in_block = line == "```console";
    } else if (in_block && line.starts_with(' ')) {
      steps[heading].back().command += '\n' + line;
    } else if (in_block) {
      Step& step = steps[heading].emplace_back(Step{.command = line.substr(line.find("$ ") + 2)});
      std::istringstream prompt(line.substr(0, line.find("$ ")));
      for (std::string name; std::getline(prompt, name, ',');) step.machines.push_back(name);
    }
  }
  return steps;
}

void shell(const std::string& script) { run_ok({"bash", "-ec", script}); }

class Guide : public GroupTest {
 protected:
  // In namespaces that only this process is in, with no way out, and that end with it.
  void SetUp() override {
    ASSERT_EQ(unshare(CLONE_NEWNET | CLONE_NEWNS), 0) << "this test needs root";
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    fs::create_directories("/run/netns");
    ASSERT_EQ(mount("netns", "/run/netns", "tmpfs", 0, nullptr), 0);
    shell(
        "ip link set lo up; ip link add lan type bridge; ip address add 192.0.2.100/24 dev lan;"
        "ip link set lan up");
    fs::create_directories(home / "public");
    setenv("QHSM_HOME", (home / "web1/tokens").c_str(), 1);
  }

  void follow(const std::string& heading) {
    SCOPED_TRACE(heading);
    const auto section = unfollowed.extract(heading);
    if (!section) throw std::runtime_error("the guide has no commands under " + heading);
    for (const Step& step : section.mapped()) {
      for (const std::string& machine : step.machines) on(machine, step.command);
    }
  }

  void on(const std::string& machine, const std::string& command) {
    if (!command.ends_with(" &")) {
      run_ok(words_for(machine, command));
      return carry_public_files(machine, "public");
    }
    const std::string daemon = "exec " + command.substr(0, command.size() - 2);
    nodes.emplace(machine, Child::spawn(words_for(machine, daemon), home / (machine + ".log")));
  }

  Words words_for(const std::string& machine, const std::string& command) {
    const bool is_new = fs::create_directories(home / machine);
    if (is_new && machine != "web1") plug_in(machine);
    // Application hosts get the group file once, and then have to keep up by themselves.
    if (is_new || !machine.starts_with("web")) carry_public_files("public", machine);
    const std::string programs = fs::path(required_env("QHSM_TEST_CLI")).parent_path();
    return (machine == "web1" ? Words{} : Words{"ip", "netns", "exec", machine}) +
           Words{"env",
                 "-u",
                 "QHSM_LOG",
                 "-C",
                 home / machine,
                 "HOSTNAME=" + machine,
                 "QHSM_HOME=" + home / (machine + "/tokens"),
                 "PATH=" + programs + ":" + required_env("PATH"),
                 "bash",
                 "-eo",
                 "pipefail",
                 "-c",
                 command};
  }

  // Private keys and nodes' folders are never copied.
  void carry_public_files(const std::string& from, const std::string& to) const {
    shell(
        fmt::format("cd '{}'; shopt -s nullglob; for file in *.pub *.toml backup*; do "
                    "cp --recursive --update --preserve=timestamps $file ../{}/; done",
                    home / from, to));
  }

  // `rules` are for nftables, on what the machine sends and receives. With none, it is healed.
  void disturb(const std::string& machine, const std::string& input = "",
               const std::string& output = "") const {
    run_ok({"ip", "netns", "exec", machine, "nft", "-f", "-"},
           fmt::format("flush ruleset\ntable ip faults {{\n"
                       "chain in {{\ntype filter hook input priority 0\n{}\n}}\n"
                       "chain out {{\ntype filter hook output priority 0\n{}\n}}\n}}\n",
                       input, output));
  }

  // As in a fire: nothing says that it is gone.
  void lose(const std::string& machine) {
    disturb(machine, "drop", "drop");
    nodes.erase(machine);
    fs::remove_all(home / (machine + "/state"));
  }

  int status_on_alice() {
    return run(words_for("alice", "qhsm group status group.toml --timeout 1")).status;
  }

  std::map<std::string, std::vector<Step>> unfollowed =
      steps_in(read_file(required_env("QHSM_TEST_SOURCE") + "/docs/operations.md"));
  std::map<std::string, Child> nodes;

 private:
  void plug_in(const std::string& machine) {
    const int number = machine.starts_with("node") ? std::stoi(machine.substr(4)) : ++last_other_;
    shell(
        fmt::format("ip netns add {0}; ip link add {0} type veth peer name eth0 netns {0};"
                    "ip link set {0} master lan up; ip -n {0} address add 192.0.2.{1}/24 dev eth0;"
                    "ip -n {0} link set eth0 up; ip -n {0} link set lo up",
                    machine, number));
  }

  int last_other_ = 100;
};

TEST_F(Guide, AGroupLivesThroughEverythingWithNoKeyLost) {
  follow("Set up a group");
  follow("Add an application host");
  follow("Share keys between hosts");
  follow("Watch it");
  on("alice", "qhsm group amend group.toml --epoch 2 --admin-key admin.key");
  ASSERT_OK(p11().C_Initialize(nullptr));
  session = Session(slot_of("web"));
  ASSERT_OK(session.login());
  const std::vector<TokenKey> keys = one_key_of_each_protocol();
  const std::size_t without_ecdsa = 2;  // Neither 2-of-3 nor 3-of-5 has a node to spare for it.
  SigningLoad load(session, keys);
  const auto expect_signing = [&](const char* when) {
    load.await(30);
    EXPECT_EQ(load.failed(), 0U) << when;
  };
  expect_signing("at first");

  load.use_first(without_ecdsa);
  disturb("node1", "drop", "drop");
  expect_signing("with a node cut off");
  EXPECT_EQ(status_on_alice(), 1);
  disturb("node1", "ip saddr { 192.0.2.2, 192.0.2.3 } drop");
  expect_signing("with a node cut off from the others only");
  disturb("node1");
  eventually("the group healed", [&] { return try_signing(session, keys.back()) == CKR_OK; });
  load.use_first(keys.size());

  const std::string some = "numgen random mod 100 < 3 drop";
  for (const char* node : {"node1", "node2", "node3"}) disturb(node, some);
  expect_signing("with packets lost");
  for (const char* node : {"node1", "node2", "node3"}) disturb(node);

  load.use_first(without_ecdsa);
  lose("node2");
  follow("Replace a node");
  load.use_first(keys.size());
  expect_signing("after a node was replaced");

  follow("Change the shape");
  expect_signing("after the group grew");
  EXPECT_EQ(status_on_alice(), 0);

  const std::string use = "qhsm key csr tls --token web --subject CN=www.example.org";
  on("web2", use);
  follow("Revoke a host");
  EXPECT_NE(run(words_for("web2", use)).status, 0);
  follow("Back up");
  expect_signing("after a backup");

  load.use_first(0);
  for (const char* node : {"node1", "node3", "node4", "node5", "node6"}) lose(node);
  follow("Restore after losing every node");
  carry_public_files("public", "web1");
  load.use_first(keys.size());
  expect_signing("after the restore");
  on("web1", use);

  follow("Several admins");
  expect_signing("at the end");
  EXPECT_EQ(status_on_alice(), 0);
  EXPECT_EQ(load.wrong(), 0U);
  EXPECT_TRUE(unfollowed.empty()) << "this test leaves out: " << unfollowed.begin()->first;
}

}  // namespace
}  // namespace qhsm::test
