// FROST(Ed25519, SHA-512), RFC 9591, with the client as coordinator.
#pragma once

#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

inline constexpr std::size_t kMaxFrostMessage = std::size_t{1} << 20;
inline constexpr Millis kFrostNonceLife = 5000;

// The hiding commitment, then the binding one.
using FrostCommitment = std::array<std::uint8_t, 64>;
using FrostCommitments = std::map<NodeId, FrostCommitment>;
using FrostShare = std::array<std::uint8_t, 32>;

struct Clocks {
  Millis wall = 0;
  Millis boot = 0;  // CLOCK_BOOTTIME
};

// A signer between the two rounds. Keep it in memory only, with the one connection that asked.
class FrostNonces {
 public:
  // Round one, which fixes the record, the k signers and the message. Throws Abort.
  FrostNonces(HoldingPtr key, NodeSet signers, ByteView message, Clocks now, Random random);
  FrostNonces(FrostNonces&&) noexcept;
  FrostNonces& operator=(FrostNonces&&) noexcept;
  ~FrostNonces();

  const FrostCommitment& commitment() const;
  const HoldingPtr& key() const;
  bool expired(Clocks now) const;

 private:
  friend FrostShare frost_sign(FrostNonces nonces, const FrostCommitments& commitments, Clocks now);
  struct State;
  std::unique_ptr<State> state_;
};

// Round two. It spends and wipes the nonces, even when it throws Abort.
FrostShare frost_sign(FrostNonces nonces, const FrostCommitments& commitments, Clocks now);

// Make it after sending round two, so that its work overlaps the signers'.
class FrostCoordinator {
 public:
  // `key` and `message` must outlive it. Throws Abort, naming a node whose commitment is invalid.
  FrostCoordinator(const KeyRecord& key, const FrostCommitments& commitments, ByteView message);

  // The verified signature. Otherwise it throws Abort, naming the first node with a bad share.
  Signature aggregate(const std::map<NodeId, FrostShare>& shares) const;

 private:
  const KeyRecord& key_;
  ByteView message_;
  std::map<NodeId, Point> commitment_shares_;
  Point group_commitment_;
};

}  // namespace qhsm::threshold
