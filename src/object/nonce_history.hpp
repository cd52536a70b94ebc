#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "base/bytes.hpp"

namespace qhsm {

// The nonces that the token has generated for one key, in every session, since it was loaded.
struct NonceHistory {
  std::atomic<std::uint64_t> drawn = 0;
  std::mutex mutex;
  std::set<Bytes> counted_from;  // The first of each operation that counts them.
};

}  // namespace qhsm
