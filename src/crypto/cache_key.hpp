#pragma once

#include "base/bytes.hpp"
#include "crypto/hidden_pages.hpp"

namespace qhsm {

// A new AES-256-GCM key whose whole schedule is in hidden pages. Threads may share it.
class CacheKey {
 public:
  // A sealed value is this much longer than its plaintext.
  static constexpr std::size_t kOverhead = 24;

  CacheKey();

  // No two calls may have the same `serial`. The result opens only at the address it was made at.
  void seal(std::uint64_t serial, ByteView plain, MutableBytes sealed) const;
  // False, with `plain` wiped, if `sealed` was changed.
  [[nodiscard]] bool open(ByteView sealed, MutableBytes plain) const;

 private:
  HiddenPages pages_;
};

}  // namespace qhsm
