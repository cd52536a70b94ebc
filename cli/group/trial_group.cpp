#include "group/trial_group.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>

#include <csignal>
#include <random>
#include <thread>

#include "base/files.hpp"
#include "threshold/client/files.hpp"
#include "threshold/client/proposal.hpp"
#include "threshold/client/status.hpp"
#include "threshold/node/directory.hpp"

namespace qhsm::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Below the range from which Linux picks the ports of outgoing connections, one of which could
// otherwise take a stopped node's.
constexpr int kLeastPort = 10000;
constexpr int kMostPort = 32767;

// The port stays taken for as long as `held` lives.
std::string free_address(std::vector<FileDescriptor>& held) {
  std::random_device random;
  for (int tries = 1;; ++tries) {
    std::string address =
        fmt::format("127.0.0.1:{}", std::uniform_int_distribution(kLeastPort, kMostPort)(random));
    try {
      held.push_back(wire::listen_on(address));
      return address;
    } catch (const Error&) {
      if (tries == 100) throw;
    }
  }
}

fs::path node_folder(const fs::path& folder, std::size_t number) {
  return fs::absolute(folder) / fmt::format("node{}", number);
}

std::vector<fs::path> node_folders(const fs::path& folder) {
  std::vector<fs::path> found;
  for (std::size_t number = 1; number <= threshold::kMaxNodes; ++number) {
    if (fs::exists(node_folder(folder, number))) found.push_back(node_folder(folder, number));
  }
  if (found.empty()) {
    throw std::runtime_error(folder.string() + " holds no group that `qhsm group local` made");
  }
  return found;
}

// In a session of its own, and with none of our descriptors, so that it outlives the terminal and
// holds no pipe open.
pid_t spawn_node(const fs::path& node) {
  const fs::path program = fs::read_symlink("/proc/self/exe").replace_filename("qhsm-node");
  const fs::path log = node / "log";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const char* const words[] = {program.c_str(), "serve", node.c_str(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes,
                                const_cast<char* const*>(words), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot run " + program.string());
  }
  return pid;
}

}  // namespace

void make_trial_group(const fs::path& folder, const TrialShape& shape) {
  if (fs::exists(folder) && !fs::is_empty(folder)) {
    throw std::runtime_error(
        fmt::format("{0} is not empty; to start a group that is there, run `qhsm group start {0}`",
                    folder.string()));
  }
  fs::create_directories(folder);
  OnExit undo([&] {
    std::error_code ignored;
    for (const auto& made : fs::directory_iterator(folder, ignored)) fs::remove_all(made, ignored);
  });
  const wire::Identity admin = client::make_admin_key(folder / "admin.key");
  wire::GroupFile file = wire::first_group_file("local");
  file.k = shape.threshold;
  file.epoch_seconds = shape.epoch_seconds;
  file.admins = {{"admin", admin.key()}};
  std::vector<FileDescriptor> held;
  for (unsigned number = 1; number <= shape.nodes; ++number) {
    const fs::path node = node_folder(folder, number);
    file.nodes.push_back(
        {shape.unix_sockets ? fmt::format("unix:{}.sock", node.string()) : free_address(held),
         node::create_node({.path = node}).identity,
         client::make_custodian_key(folder / fmt::format("custodian{}.key", number))});
  }
  client::Proposal founding(std::move(file));
  founding.sign(admin);
  for (const fs::path& node : node_folders(folder)) {
    node::join_group({.path = node}, founding.files());
  }
  write_file(folder / "group.toml", bytes_of(founding.format()), Readers::everyone);
  undo.cancel();
}

void start_trial_group(const fs::path& folder) {
  std::vector<pid_t> started;
  OnExit undo([&] {
    for (const pid_t pid : started) kill(pid, SIGTERM);
  });
  const std::vector<fs::path> nodes = node_folders(folder);
  client::Client observer = client::observe(
      std::make_shared<client::KnownGroup>(client::read_history(folder / "group.toml")));
  for (const fs::path& node : nodes) {
    if (node::running_daemon(node) == 0) started.push_back(spawn_node(node));
  }
  try {
    client::await_set_up(observer, 60s);
  } catch (const Error& error) {
    throw std::runtime_error(fmt::format("{}; see {}/node*/log", error.what(), folder.string()));
  }
  undo.cancel();
}

unsigned stop_trial_group(const fs::path& folder) {
  const std::vector<fs::path> nodes = node_folders(folder);
  const auto signal_all = [&](int signal) {
    unsigned running = 0;
    for (const fs::path& node : nodes) {
      const pid_t pid = node::running_daemon(node);
      if (pid <= 0) continue;
      if (kill(pid, signal) != 0 && errno != ESRCH) {
        throw std::system_error(errno, std::generic_category(), "cannot stop " + node.string());
      }
      ++running;
    }
    return running;
  };
  const unsigned were_running = signal_all(SIGTERM);
  // Nodes lose nothing when they are killed, so one that hangs is.
  const auto lose_patience = client::Clock::now() + 10s;
  while (signal_all(client::Clock::now() < lose_patience ? 0 : SIGKILL) > 0) {
    std::this_thread::sleep_for(10ms);
  }
  return were_running;
}

}  // namespace qhsm::cli
