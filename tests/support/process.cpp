#include "support/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include "support/temp_dir.hpp"

namespace qhsm::test {
namespace {

int execute(const std::vector<std::string>& command, const std::string& in, const std::string& out,
            const std::string& err) {
  constexpr int kAppend = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC;
  dup2(open(in.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(out.c_str(), kAppend, 0600), STDOUT_FILENO);
  dup2(open(err.c_str(), kAppend, 0600), STDERR_FILENO);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  return 127;
}

}  // namespace

std::string required_env(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string(name) + " is not set: use meson test");
  return value;
}

bool long_mode() { return std::getenv("QHSM_TEST_LONG") != nullptr; }

Child::Child(const std::function<int()>& body) : pid_(fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    _exit(body());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "child: %s\n", error.what());
    _exit(100);
  }
}

Child::Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}

Child::~Child() {
  if (pid_ > 0) kill(SIGKILL);
}

Child Child::spawn(const std::vector<std::string>& command, const std::string& log) {
  return Child([&] { return execute(command, "/dev/null", log, log); });
}

int Child::wait() {
  int status = 0;
  if (pid_ <= 0 || waitpid(std::exchange(pid_, 0), &status, 0) < 0) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int Child::kill(int signal) {
  if (pid_ > 0) ::kill(pid_, signal);
  return wait();
}

Finished run(const std::vector<std::string>& command, const std::string& input) {
  const TempDir dir;
  write_file(dir / "in", input);
  const int status =
      Child([&] { return execute(command, dir / "in", dir / "out", dir / "err"); }).wait();
  return {status, read_file(dir / "out"), read_file(dir / "err")};
}

std::string run_ok(const std::vector<std::string>& command, const std::string& input) {
  Finished finished = run(command, input);
  if (finished.status != 0) {
    throw std::runtime_error(command[0] + " ended with status " + std::to_string(finished.status) +
                             ": " + finished.err + finished.out);
  }
  return std::move(finished.out);
}

}  // namespace qhsm::test
