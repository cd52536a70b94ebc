// What a node proposes, and when: set-up, refreshes that are due, and what admins have ordered.
// Nothing here bears on safety, since every proposal must still pass each node's admit().
#pragma once

#include <list>
#include <set>

#include "threshold/protocol/backlog.hpp"
#include "threshold/protocol/peer_message.hpp"

namespace qhsm::threshold {

// A new node that deals, in a restore, from the backup of an old one.
struct StandIn {
  IdentityKey old_node{};
  IdentityKey new_node{};
};

struct AdminJob {
  Ticket ticket = 0;
  // A refresh covers every item. A reshare moves to the newest committee every key that this node
  // holds under an earlier one. A restore does so for the keys of the backup that it has loaded.
  Ceremony kind = Ceremony::refresh;
  Bytes order;          // Which the driver has checked.
  Millis patience = 0;  // The job fails after this long without progress.
  // For a restore: k of them, this node included, that have each loaded a different node's backup.
  std::vector<StandIn> stand_ins;
};

// What the node's running ceremonies are doing.
struct Activity {
  std::set<ItemId> changing;
  bool refreshing = false;  // Or setting up.
};

class Agenda {
 public:
  Agenda(const MemberSettings& settings, const Ledger& ledger, Driver& driver)
      : settings_(settings), ledger_(ledger), driver_(driver) {}

  void add(const AdminJob& asked, Moment now);
  // Finishes the jobs that are done, and those out of patience. `delay` says what is being awaited.
  void review(Moment now, const std::function<std::optional<Failure>()>& delay);
  // Call it only while no proposal of this node's is running.
  std::optional<Proposal> next(Moment now, const Activity& activity);

  void own_succeeded();
  void own_failed(const Objection& objection, const Failure& failure, Moment now);
  // Another node's set-up or refresh is over, and it will have more to propose if more is due.
  void leave_to_others(Moment now);

 private:
  struct Job : AdminJob {
    Backlog backlog;
    Steady progressed = 0;
    std::optional<Failure> last_failure;
  };

  // This node's, in the newest membership.
  std::optional<NodeId> number() const { return ledger_.newest()->number_of(settings_.identity); }
  bool awaits_set_up() const { return number() && !ledger_.epoch(); }
  void check_movable(const Job& job) const;
  void start_sweep(Moment now);
  std::vector<CertifiedRecord> next_batch(Backlog& backlog, Moment now, const Activity& activity);
  std::vector<Dealer> dealers_for(const Job& job, const Membership& old) const;
  std::optional<Proposal> next_ordered(Job& job, Moment now, const Activity& activity);
  std::optional<Proposal> next_due(Moment now, const Activity& activity);
  void stamp(Proposal& proposal, Moment now);
  Steady stagger() const;
  Steady turn() const;

  const MemberSettings& settings_;
  const Ledger& ledger_;
  Driver& driver_;
  std::list<Job> jobs_;
  std::optional<Backlog> sweep_;           // The refresh that is due, once it has begun.
  std::map<ItemId, Steady> set_aside_;     // Items that some node refused, and until when.
  std::map<IdentityKey, unsigned> blame_;  // How often each has failed as a dealer.
  std::vector<Dealer> last_dealers_;
  Version to_exceed_;  // What a peer that objected has joined.
  std::optional<std::uint64_t> committee_since_;
  Steady retry_at_ = 0, scan_at_ = 0, others_until_ = 0;
  unsigned failures_ = 0;  // In a row.
};

}  // namespace qhsm::threshold
