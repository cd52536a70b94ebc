// A node's side of every ceremony, as one state machine with no I/O, clock or randomness of its
// own. The daemon and the simulation drive the same code. Use it from one thread, which should not
// be one that signs: a call may take as long as one batch's exponentiations.
#pragma once

#include "threshold/protocol/backup.hpp"
#include "threshold/protocol/running.hpp"
#include "threshold/protocol/upkeep.hpp"

namespace qhsm::threshold {

// `now` is the wall clock. It may jump.
class Member {
 public:
  Member(const MemberSettings& settings, Driver& driver) : settings_(settings), driver_(driver) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Each accepted group file, oldest first, including those that this node is not in. Set-up starts
  // by itself once the newest has no epoch record.
  void add_membership(MembershipPtr members);
  void set_epoch(Millis epoch) { settings_.epoch = epoch; }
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

  // Call it on one node, which then proposes batches to the others. A job may be repeated.
  void carry_out(const AdminJob& job, Millis now);

  // Also keeps this node out of refreshes for `pause`, which stops them for all: so if the nodes'
  // backups differ, asking again within that time makes them agree.
  Backup backup(Millis pause, Millis now);
  // Keeps one part of a backup, in memory only, until its keys are restored. Returns the node that
  // made it. Throws Abort or MalformedCbor.
  IdentityKey load_backup(ByteView part);

  // Takes time in proportion to the number of keys.
  MemberStatus status() const;

 private:
  void set_clock(Millis wall);
  // Runs `body`, which may move a ceremony on, and then whatever has become due.
  void event(Millis wall, const std::function<void()>& body);
  // Takes a joined ceremony's first step, and then the messages that came early.
  void start(const Digest& hash, const std::function<void(Attempt&)>& first_step);
  void propose();
  // Unless it objects, the ticket is finished or a ceremony has it.
  std::optional<Objection> begin_creation(Ticket ticket, const IdentityKey& client,
                                          ByteView encoded);

  void dispatch(const IdentityKey& from, const std::optional<Digest>& epoch, ByteView encoded);
  void consider(const IdentityKey& from, ByteView encoded);
  // Brings whichever of the two nodes is behind up to date.
  void catch_up(const IdentityKey& proposer, const Proposal& proposal);
  void reply(const IdentityKey& to, const AskMessage& question);
  // Tells a node that is still at a ceremony that has ended why it failed, if it did.
  void remind(const IdentityKey& to, const Digest& hash);

  MemberSettings settings_;
  Driver& driver_;
  Moment now_;
  Ledger ledger_{settings_.identity, driver_};
  Agenda agenda_{settings_, ledger_, driver_};
  Mailbox mailbox_;
  Running running_{settings_, now_, ledger_, agenda_, mailbox_, driver_};
  Steady upkeep_at_ = 0, paused_until_ = 0;
};

}  // namespace qhsm::threshold
