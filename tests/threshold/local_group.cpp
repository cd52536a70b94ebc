#include "threshold/local_group.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

namespace qhsm::test {

void eventually(const char* what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(std::string("it never happened that ") + what);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

LocalGroup::LocalGroup(const Shape& shape) : shape_(shape) {
  qhsm_ok(Words{"group", "local", path(""), "--no-start", "--nodes", std::to_string(shape.nodes),
                "--threshold", std::to_string(shape.threshold), "--epoch",
                std::to_string(shape.epoch_seconds)} +
          (shape.unix_sockets ? Words{"--unix"} : Words{}));
  for (unsigned node = 1; node <= shape.nodes; ++node) start(node);
  await_all();
}

LocalGroup::~LocalGroup() {
  if (!::testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  for (unsigned node = 1; std::filesystem::exists(folder(node) + ".log"); ++node) {
    const std::string log = read_file(folder(node) + ".log");
    fmt::print("The end of node {}'s log:\n{}", node,
               log.substr(log.size() - std::min<std::size_t>(log.size(), 1500)));
  }
}

Words LocalGroup::token_options(bool enrol, const std::string& timeout) const {
  return Words{"--backend", shape_.nodes == 1 ? "remote" : "threshold",
               "--group",   file(),
               "--timeout", timeout} +
         (enrol ? Words{"--admin-key", path("admin.key")} : Words{});
}

Words LocalGroup::command(const std::string& name, const Words& more) const {
  return Words{"group", name, file()} + more;
}

Words LocalGroup::signed_command(const std::string& name, const Words& more) const {
  return command(name, more) + Words{"--admin-key", path("admin.key")};
}

void LocalGroup::start(unsigned node, const std::string& fault) {
  const Words program = fault.empty() ? Words{required_env("QHSM_TEST_NODE")}
                                      : Words{"QHSM_TEST_FAULT=" + fault, FAULTY_NODE};
  running_.erase(node);
  running_.emplace(
      node, Child::spawn(Words{"env", "-u", "QHSM_LOG"} + program + Words{"serve", folder(node)},
                         folder(node) + ".log"));
}

void LocalGroup::await_all() const {
  const Finished status = qhsm(command("status", {"--wait", "120"}));
  if (status.out.empty()) throw std::runtime_error(status.err);
}

void LocalGroup::crash(unsigned node) {
  running_.at(node).kill(SIGKILL);
  running_.erase(node);
}

void LocalGroup::signal(unsigned node, int signal) const {
  const pid_t pid = running_.at(node).pid();
  kill(pid, signal);
  // Its threads stop one by one, and the last could still answer a request.
  siginfo_t stopped{};
  if (signal == SIGSTOP) waitid(P_PID, pid, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

std::string LocalGroup::make_node(unsigned node) const {
  const std::string identity = run_ok({required_env("QHSM_TEST_NODE"), "init", folder(node)});
  return fmt::format("unix:{}.sock={}", folder(node), without_line_end(identity));
}

void LocalGroup::join(unsigned node, const std::string& change_file) {
  run_ok({required_env("QHSM_TEST_NODE"), "join", folder(node), change_file});
  start(node);
}

}  // namespace qhsm::test
