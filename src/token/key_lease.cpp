#include "token/key_lease.hpp"

#include "base/fork.hpp"
#include "base/log.hpp"
#include "token/object.hpp"

namespace qhsm {

KeyLease::KeyLease(std::weak_ptr<KeyHolder> holder, const HeldKey& key, bool stored)
    : holder_(std::move(holder)),
      key_(encode(key).expose()),
      fork_generation_(fork_generation()),
      stored_(stored) {}

KeyLease::~KeyLease() {
  // What a child inherits is still its parent's.
  if (stored_ || fork_generation_ != fork_generation()) return;
  try {
    if (const auto holder = holder_.lock()) holder->abandon(decode_held_key(key_.open().expose()));
  } catch (const std::exception& error) {
    log(Severity::warning, std::string("cannot release a session key: ") + error.what());
  }
}

std::shared_ptr<KeyLease> KeyLeases::find(const HeldKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_term_.find(key_term(key));
  return found == by_term_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<KeyLease> KeyLeases::take(const std::shared_ptr<KeyHolder>& holder,
                                          const HeldKey& key, bool stored) {
  const std::lock_guard lock(mutex_);
  if (by_term_.size() >= sweep_at_) {
    std::erase_if(by_term_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * by_term_.size() + 16;
  }
  std::weak_ptr<KeyLease>& known = by_term_[key_term(key)];
  auto lease = known.lock();
  if (!lease) known = lease = std::make_shared<KeyLease>(holder, key, stored);
  return lease;
}

}  // namespace qhsm
