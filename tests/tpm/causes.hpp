#pragma once

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace qhsm::test {

inline ::testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess() << text;
  return ::testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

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
