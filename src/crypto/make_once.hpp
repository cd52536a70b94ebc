#pragma once

#include <atomic>
#include <memory>

namespace qhsm {

// A value made at its first use, with no lock. Threads that race each make one, and one is kept.
template <class T>
const T& make_once(std::atomic<const T*>& slot, auto make) {
  const T* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  std::unique_ptr<const T> made(new T(make()));
  return slot.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace qhsm
