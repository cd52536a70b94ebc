#pragma once

#include <stdexcept>
#include <string>

#include "base/pkcs11.hpp"

namespace qhsm {

// Thrown when a call cannot go on. The module returns `rv` and logs the text; the CLI prints the
// text. So the text names the cause, and the next step if there is one, and never holds a secret.
class Error : public std::runtime_error {
 public:
  Error(CK_RV rv, const std::string& why) : std::runtime_error(why), rv_(rv) {}
  Error(CK_RV rv, const char* why) : std::runtime_error(why), rv_(rv) {}
  CK_RV rv() const { return rv_; }

 private:
  CK_RV rv_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(CK_RV rv, const char* why) {
  throw Error(rv, why);
}

inline void require(bool holds, CK_RV rv, const char* why) {
  if (!holds) fail(rv, why);
}

}  // namespace qhsm
