#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace qhsm::test {

// A variable that meson sets for every test, such as QHSM_TEST_CLI. Throws if it is missing.
std::string required_env(const char* name);

// A full-length run was asked for, with QHSM_TEST_LONG=1.
bool long_mode();

// A forked child that runs `body` and exits with its result (100 if it throws). It is killed when
// this object or the test's process ends.
class Child {
 public:
  explicit Child(const std::function<int()>& body);
  Child(Child&& other) noexcept;
  ~Child();

  // Runs a program, found on PATH, with its output appended to the file `log`.
  static Child spawn(const std::vector<std::string>& command, const std::string& log);

  pid_t pid() const { return pid_; }
  // The exit status, or 128 plus the signal that ended it.
  int wait();
  int kill(int signal);

 private:
  pid_t pid_;
};

struct Finished {
  int status;
  std::string out;
  std::string err;
};

// Runs a program, found on PATH, to its end.
Finished run(const std::vector<std::string>& command, const std::string& input = "");

// The same, but returns its standard output and throws unless it succeeds.
std::string run_ok(const std::vector<std::string>& command, const std::string& input = "");

}  // namespace qhsm::test
