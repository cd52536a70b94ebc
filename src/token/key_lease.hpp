// When a backend's key ends. Objects that are copies of each other share one key, which must last
// as long as any of them.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "crypto/shield.hpp"
#include "qhsm/backend.hpp"

namespace qhsm {

// Shared by this process's session objects and drafts that refer to one key. When the last goes,
// so does the key, unless a stored object refers to it too.
class KeyLease {
 public:
  KeyLease(std::weak_ptr<KeyHolder> holder, const HeldKey& key, bool stored);
  ~KeyLease();

  void set_stored(bool stored) { stored_ = stored; }

 private:
  std::weak_ptr<KeyHolder> holder_;
  Shielded key_;
  std::uint64_t fork_generation_;
  std::atomic<bool> stored_;
};

class KeyLeases {
 public:
  // Null if no session object refers to the key.
  std::shared_ptr<KeyLease> find(const HeldKey& key);
  // The key's lease, or a new one with `stored`.
  std::shared_ptr<KeyLease> take(const std::shared_ptr<KeyHolder>& holder, const HeldKey& key,
                                 bool stored);

 private:
  std::mutex mutex_;
  std::map<Bytes, std::weak_ptr<KeyLease>> by_term_;
  std::size_t sweep_at_ = 0;
};

}  // namespace qhsm
