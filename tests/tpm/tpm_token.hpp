// For tests that drive TPM tokens from the command line.
#pragma once

#include "support/module.hpp"
#include "tpm/causes.hpp"
#include "tpm/swtpm.hpp"

namespace qhsm::test {

inline Finished qhsm_says(std::vector<std::string> arguments, const std::string& input = "") {
  arguments.insert(arguments.begin(), required_env("QHSM_TEST_CLI"));
  return run(arguments, input);
}

inline ::testing::AssertionResult done(const Finished& command) {
  if (command.status == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "status " << command.status << ": " << command.err;
}

inline ::testing::AssertionResult refused(const Finished& command, std::string_view cause,
                                          int status = 1) {
  if (command.status == status) return mentions(command.err, cause);
  return ::testing::AssertionFailure() << "status " << command.status << ": " << command.err;
}

// From what `init` printed.
inline std::string recovery_key_in(const std::string& output) {
  const std::size_t start =
      output.find_first_not_of(' ', output.find(':', output.find("recovery key:")) + 1);
  return output.substr(start, output.find('\n', start) - start);
}

}  // namespace qhsm::test
