// A node's side of every ceremony, as one state machine with no I/O, clock or randomness of its
// own. The daemon and the simulation drive the same code. Use it from one thread, which should not
// be one that signs: a call may take as long as one batch's exponentiations.
#pragma once

#include <string>

#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

// The numbers are sent: add to the end only.
enum class Ceremony : std::uint8_t { set_up, import, generate, refresh, reshare, restore };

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
  Millis timeout = 10'000;  // For one attempt at one ceremony.
  std::size_t batch = kMaxBatch;
};

struct MemberStatus {
  std::size_t keys = 0;
  std::size_t keys_to_reshare = 0;  // Under a superseded committee.
  std::size_t uncertified = 0;      // Versions that are signed and still wait for a certificate.
  std::optional<Version> oldest;    // Of the keys and the current epoch record.
  bool set_up = false;              // The newest committee has its epoch record.
  std::vector<ItemId> alarms;       // Items with 8 uncertified versions.
  bool rolled_back = false;         // It has seen a certificate for a version that it has lost.
  std::uint64_t switches = 0;       // Since the start: certificates acted on, and attempts failed.
  std::uint64_t failures = 0;
  // Keys whose making failed over a minute ago. Their shares are never refreshed: purge them.
  std::vector<ItemId> unfinished;
};

// A new node that deals, in a restore, from the backup of an old one.
struct StandIn {
  IdentityKey old_node{};
  IdentityKey new_node{};
};

struct Backup {
  // The same on all nodes if and only if their backups fit together.
  Digest contents{};
  std::size_t keys = 0;
  // Shares in the clear: seal each part to the custodian. Each is under 8 MiB.
  std::vector<SecretBytes> parts;
};

// `now` is the wall clock. It may jump.
class Member {
 public:
  Member(const MemberSettings& settings, Driver& driver);
  ~Member();

  // Each accepted group file, oldest first, including those that this node is not in. Set-up starts
  // by itself once the newest has no epoch record.
  void add_membership(MembershipPtr members);
  void set_epoch(Millis epoch);
  // At the start, after the memberships: each stored row, in any order.
  void load(ByteView key, ByteView value, Millis now);

  // Every 50 ms or so. It costs next to nothing when there is nothing to do.
  void tick(Millis now);
  // From a node of any known membership. `epoch` is the hash of the epoch record under which the
  // sender has proved its epoch key on that connection, if it has. Bad input goes to trouble().
  void receive(const IdentityKey& from, const std::optional<Digest>& epoch, ByteView message,
               Millis now);
  // A certificate from anyone. Throws Abort if it is newer than what is served, and not valid.
  void offer(const CertifiedRecord& certified, Millis now);

  // One of Creation::requests, from a client that may create keys. The key's owner must be
  // `client`.
  void create(Ticket ticket, const IdentityKey& client, ByteView request, Millis now);
  // Erases every version of these keys, on this node only.
  void purge(std::span<const ItemId> ids);
  // The owner has given up making this key, and its share must not outlive the attempt: an import's
  // is a share of a real key. Does nothing, and is false, once this node has seen it certified.
  bool withdraw(const ItemId& id, const IdentityKey& owner);

  // The next three are for one node, which then proposes batches to the others with `order`, which
  // the driver has checked. Each gives up after `patience` without progress, and may be repeated.
  void refresh(Ticket ticket, Bytes order, Millis patience, Millis now);
  // Moves to the newest committee every key that this node holds under an earlier one.
  void reshare(Ticket ticket, Bytes order, Millis patience, Millis now);
  // Needs k stand-ins, this node among them, that have each loaded a different node's backup.
  void restore(Ticket ticket, Bytes order, std::vector<StandIn> stand_ins, Millis patience,
               Millis now);

  // Also keeps this node out of refreshes for `pause`, which stops them for all: so if the nodes'
  // backups differ, asking again within that time makes them agree.
  Backup backup(Millis pause, Millis now);
  // Keeps one part of a backup, in memory only, until its keys are restored. Returns the node that
  // made it. Throws Abort or MalformedCbor.
  IdentityKey load_backup(ByteView part);

  // Takes time in proportion to the number of keys.
  MemberStatus status() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace qhsm::threshold
