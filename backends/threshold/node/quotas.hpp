#pragma once

#include "threshold/node/authority.hpp"

namespace qhsm::node {

// Token buckets for clients and keys. An operation that takes m of the n nodes costs n/m on each,
// so the n nodes together allow no more than the quota, whichever of them a client asks. Any thread
// may use it.
class Quotas {
 public:
  struct Limit {
    ByteView subject;                    // A client's identity or a key's id.
    const wire::Quota* quota = nullptr;  // Null if it has none.
  };

  // Takes what snapshot() gave.
  explicit Quotas(ByteView saved = {});

  // Charges both or neither. `now` is the wall clock, so that a restart refills nothing.
  bool take(Limit client, Limit key, double cost, Millis now);
  // Empty if nothing has been taken since the last one.
  std::optional<Bytes> snapshot(Millis now);

 private:
  // Adds the charge to the time at which the bucket is full again. Empty if it does not fit.
  std::optional<std::uint64_t> charged(const Limit& limit, double cost, std::uint64_t now);

  std::mutex mutex_;
  std::map<std::string, std::uint64_t, std::less<>> full_at_;  // In nanoseconds since 1970.
  bool changed_ = false;
};

}  // namespace qhsm::node
