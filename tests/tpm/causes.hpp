#pragma once

#include "base/error.hpp"
#include "support/command_line.hpp"

namespace qhsm::test {

::testing::AssertionResult fails_with(CK_RV rv, std::string_view cause, auto action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.rv() == rv) return mentions(error.what(), cause);
    return ::testing::AssertionFailure() << "code " << error.rv() << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "it succeeded";
}

}  // namespace qhsm::test
