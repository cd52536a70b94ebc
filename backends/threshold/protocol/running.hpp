// The ceremonies that a node has joined, each from its admission to its success or failure.
#pragma once

#include "threshold/protocol/agenda.hpp"
#include "threshold/protocol/attempt.hpp"
#include "threshold/protocol/mailbox.hpp"

namespace qhsm::threshold {

// A ceremony is named by its proposal's hash. Its end goes to the mailbox, to the agenda, and to
// the client that waits for it.
class Running {
 public:
  Running(const MemberSettings& settings, const Moment& now, Ledger& ledger, Agenda& agenda,
          Mailbox& mailbox, Driver& driver)
      : settings_(settings),
        now_(now),
        ledger_(ledger),
        agenda_(agenda),
        mailbox_(mailbox),
        driver_(driver) {}

  std::size_t size() const { return runs_.size(); }
  // Null if it is not running.
  const Attempt* find(const Digest& hash) const;
  // Empty while a proposal of this node's is running.
  std::optional<Activity> activity() const;
  // A node that holds up some ceremony.
  std::optional<Failure> delay() const;
  std::uint64_t switches() const { return switches_; }
  std::uint64_t failures() const { return failures_; }

  // Joins, or says why not. `from` may be this node; `ticket` is for a client's new key.
  std::optional<Objection> join(Proposal proposal, ByteView encoded, const Digest& hash,
                                const IdentityKey& from, std::optional<Ticket> ticket = {});
  // Does something to a ceremony, if it is running, and takes it as far as it will then go.
  void step(const Digest& hash, const std::function<void(Attempt&)>& action);
  // A dealing, a vote or an objection, for a ceremony that is running.
  void take(const IdentityKey& from, const std::optional<Digest>& epoch,
            const CeremonyMessage& message);
  // Repeats messages that may be lost, and gives up on ceremonies that have timed out.
  void tick();
  // Ledger::switch_to, and then the end of the ceremonies that it completes or overtakes.
  void switch_to(std::span<const CertifiedRecord> records);

  // Whether to tell the peers of a failure: not if they can see it for themselves.
  enum class Tell : std::uint8_t { no, yes };
  // `source` is the peer that objected, if one did. What has been signed stays in the ledger, since
  // a certificate for it may yet turn up.
  void abandon(const Digest& hash, Objection objection, Tell tell,
               const std::optional<IdentityKey>& source = {});
  void abandon_superseded();
  // See Attempt::forget.
  void forget(const ItemId& id);

 private:
  struct Run {
    std::shared_ptr<Attempt> attempt;  // Shared with step(), during which it may end.
    bool own = false;
    std::optional<Ticket> ticket;
  };

  std::vector<Digest> where(const std::function<bool(const Attempt&)>& wanted) const;
  Run remove(const Digest& hash, const std::optional<Objection>& objection);
  void succeed(const Digest& hash);
  void report(const Objection& objection, const Failure& failure, bool own);
  void certified(const Occasion& occasion, const std::vector<CertifiedRecord>& records);

  const MemberSettings& settings_;
  const Moment& now_;
  Ledger& ledger_;
  Agenda& agenda_;
  Mailbox& mailbox_;
  Driver& driver_;
  std::map<Digest, Run> runs_;
  std::uint64_t switches_ = 0, failures_ = 0;
};

}  // namespace qhsm::threshold
