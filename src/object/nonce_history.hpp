#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "base/bytes.hpp"

namespace qhsm {

// The nonces that the token has generated for one key, in every session, for as long as its
// handle lasts.
struct NonceHistory {
  std::atomic<std::uint64_t> drawn = 0;
  std::mutex mutex;
  // The first and last nonce of each range that an operation counts in, each after its length.
  std::map<Bytes, Bytes> counted;
};

}  // namespace qhsm
