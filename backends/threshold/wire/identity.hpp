// The Ed25519 keys of nodes, clients and admins.
#pragma once

#include "base/clock.hpp"
#include "crypto/shield.hpp"
#include "threshold/protocol/membership.hpp"

namespace qhsm::wire {

using threshold::Digest;
using threshold::IdentityKey;
using threshold::ItemId;
using threshold::Millis;
using threshold::Signature;

inline constexpr std::size_t kSeedSize = 32;

// The private half rests shielded. Any number of threads may use one.
class Identity {
 public:
  static Identity generate();
  // Throws CKR_DATA_INVALID unless `seed` has kSeedSize bytes.
  explicit Identity(ByteView seed);

  const IdentityKey& key() const { return key_; }
  Signature sign(ByteView text) const;
  SecretBytes reveal_seed() const { return seed_.open(); }

 private:
  IdentityKey key_{};
  Shielded seed_;
};

// How far ahead of unix_time_ms() a signed time may be.
inline constexpr Millis kMaxClockSkew = 300'000;

}  // namespace qhsm::wire
