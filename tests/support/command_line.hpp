// Running `qhsm`, and judging what a command said.
#pragma once

#include <gtest/gtest.h>

#include "support/process.hpp"

namespace qhsm::test {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

inline Finished qhsm(const Words& words, const std::string& input = "") {
  return run(Words{required_env("QHSM_TEST_CLI")} + words, input);
}

inline std::string without_line_end(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// Returns what it printed, without the last line ending. Throws unless it succeeds.
inline std::string qhsm_ok(const Words& words) {
  return without_line_end(run_ok(Words{required_env("QHSM_TEST_CLI")} + words));
}

inline ::testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess() << text;
  return ::testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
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

}  // namespace qhsm::test
