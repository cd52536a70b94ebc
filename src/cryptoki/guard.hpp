// The one way from an entry point's body to its CK_RV. No exception reaches the host.
#pragma once

#include <pthread.h>

#include <source_location>

#include "base/error.hpp"
#include "base/fork.hpp"
#include "crypto/openssl.hpp"
#include "crypto/wipe_scope.hpp"

namespace qhsm::cryptoki {

// For a catch block: logs the exception's cause, and gives its code.
CK_RV current_failure(const std::source_location& at) noexcept;

// Its own frame, so that the guard's WipeScope covers all that `body` puts on the stack.
template <class Body>
[[gnu::noinline]] CK_RV run(Body& body) {
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CKR_OK;
  } else {
    return body();
  }
}

// `body` returns a CK_RV, or nothing for CKR_OK.
template <class Scope = CallScope, std::size_t kWipedStack = WipeScope::kDeep, class Body>
CK_RV guard(Body body, std::source_location at = std::source_location::current()) noexcept {
  // A cancelled thread would unwind through here, which ends the process.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const OnExit restore([&] { pthread_setcancelstate(cancel_state, nullptr); });
  // It covers the logging too, or a child could be forked with the C library's log lock held.
  const Scope scope;
  try {
    const WipeScope wipe(kWipedStack);
    const ErrorMark openssl_errors;
    return run(body);
  } catch (...) {
    return current_failure(at);
  }
}

}  // namespace qhsm::cryptoki
