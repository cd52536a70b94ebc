// What a Member is given by the daemon, or by the simulation: its settings and its effects.
#pragma once

#include <string>

#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/proposal.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

// The driver's name for a request, which Driver::finished gives back.
using Ticket = std::uint64_t;

struct Failure {
  Check check = Check::timeout;
  // A node that failed a check, stayed silent, or refused to go on.
  std::optional<IdentityKey> culprit;
  std::string text;
  bool hearsay = false;  // Another node says so; this one has not seen the fault itself.
};

// A row of the node's store. The driver treats both parts as opaque, and encrypts the value.
struct Row {
  Bytes key;
  std::optional<SecretBytes> value;  // Empty to erase the row.
};

// The effects. None may call back into the Member.
class Driver {
 public:
  virtual ~Driver() = default;

  // Best effort: a message may be lost, late or repeated, and is sent again if need be. If `epoch`
  // is set the message holds secrets, and may go only over a connection on which `to` has proved
  // its key in the epoch record with that hash, and this node has proved its own. Hold it until
  // then, or drop it.
  virtual void send(const IdentityKey& to, SecretBytes message, std::optional<Digest> epoch) = 0;
  // All or nothing, and durable on return. If it throws, the exception leaves the Member's call,
  // and the Member stays usable.
  virtual void store(std::span<const Row> rows) = 0;
  // From now on serve this version; null if the item is gone. Also called for what load() finds.
  virtual void serve(const ItemId& id, HoldingPtr holding) = 0;
  // With the identity key.
  virtual Signature sign(ByteView text) = 0;
  // Whether the admins' `order`, which came with a proposal, allows this kind of ceremony under
  // `members` now. One order covers many proposals. `kind` is refresh, reshare or restore.
  virtual bool authorises(ByteView order, Ceremony kind, const Membership& members) = 0;
  // A request is over. `key` is set if it was create() and it succeeded.
  virtual void finished(Ticket ticket, const std::optional<Failure>& failure, HoldingPtr key) = 0;
  // For logs and metrics: a ceremony failed and will be tried again, or a peer's message was bad.
  virtual void trouble(const Failure& failure) = 0;

  // What the driver keeps about a key besides its record, such as its description and whether it is
  // retired. At most kMaxNoteSize. It goes with a reshare or a backup, and a new member is given
  // the k dealers' notes just before it stores its share. Up to k-1 of them may be lies.
  virtual Bytes note(const ItemId& id) = 0;
  virtual void adopt(const ItemId& id, std::span<const Bytes> notes) = 0;
};
inline constexpr std::size_t kMaxNoteSize = std::size_t{256} << 10;

struct MemberSettings {
  IdentityKey identity{};
  Random random = nullptr;
  Millis epoch = 300'000;
  std::size_t batch = kMaxBatch;  // The most records in one of its proposals.
};

}  // namespace qhsm::threshold
