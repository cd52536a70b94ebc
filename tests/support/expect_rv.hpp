#pragma once

#include "base/error.hpp"

namespace qhsm::test {

// The code of the Error that `action` throws, or CKR_OK.
CK_RV rv_of(auto action) {
  try {
    action();
    return CKR_OK;
  } catch (const Error& error) {
    return error.rv();
  }
}

}  // namespace qhsm::test
