// Secrets at rest in memory. Each is encrypted under the process's cache key, which lives in pages
// that core dumps and /proc/PID/mem do not show, and which the calls here replace as it ages.
#pragma once

#include <memory>

#include "base/secret.hpp"
#include "crypto/wipe_scope.hpp"

namespace qhsm {

// Immutable. Any number of threads may open one at once; that takes no shared lock, but making and
// destroying one does. A forked child can open what it inherits.
class Shielded {
 public:
  Shielded() = default;
  explicit Shielded(ByteView secret);

  std::size_t size() const;
  bool empty() const { return size() == 0; }

  // `out` has exactly size() bytes, and the caller wipes it. If the stored form was changed, this
  // wipes every Shielded in the process and throws CKR_DEVICE_ERROR. Opening a wiped one throws
  // CKR_USER_NOT_LOGGED_IN.
  void open_into(MutableBytes out) const;
  SecretBytes open() const;

  // The encrypted form, which changes with the cache key. Not for use while other threads run.
  ByteView stored_form() const;

  struct Entry;

 private:
  struct Remove {
    void operator()(Entry* entry) const noexcept;
  };
  std::unique_ptr<Entry, Remove> entry_;
};

// A Shielded, open for one operation. Up to 256 bytes need no allocation.
class Unshielded {
 public:
  explicit Unshielded(const Shielded& shielded);
  Unshielded(const Unshielded&) = delete;
  Unshielded& operator=(const Unshielded&) = delete;
  ~Unshielded() { wipe(bytes_); }

  std::size_t size() const { return bytes_.size(); }
  ByteView expose() const { return bytes_; }

 private:
  alignas(16) std::array<std::uint8_t, 256> small_;
  SecretBytes large_;
  MutableBytes bytes_;
};

// Goes up whenever the cache is wiped; a login made at an earlier value is over. One atomic load.
std::uint64_t shield_generation();

}  // namespace qhsm
