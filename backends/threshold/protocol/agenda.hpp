// What a node proposes, and when: set-up, refreshes that are due, and what admins have ordered.
// Nothing here bears on safety, since every proposal must still pass each node's admit().
#pragma once

#include <deque>

#include "threshold/protocol/ledger.hpp"
#include "threshold/protocol/peer_message.hpp"
#include "threshold/protocol/proposal.hpp"

namespace qhsm::threshold {

// Whether the check fails among honest nodes that act at the same moment, so that the next attempt
// will mend it.
bool is_race(Check check);

struct AdminJob {
  Ticket ticket = 0;
  Ceremony kind = Ceremony::refresh;
  Bytes order;
  Millis patience = 0;
  std::vector<StandIn> stand_ins;
};

// What the node's running ceremonies are doing.
struct Activity {
  std::function<bool(const ItemId&)> changes;
  bool refreshing = false;
};

class Agenda {
 public:
  Agenda(const MemberSettings& settings, const Ledger& ledger, Driver& driver)
      : settings_(settings), ledger_(ledger), driver_(driver) {}

  void add(AdminJob job, Moment now);
  // Finishes the jobs that are done, and those out of patience. `delay` says what is being awaited.
  void review(Moment now, const std::function<std::optional<Failure>()>& delay);
  // Call it only while no proposal of this node's is running.
  std::optional<Proposal> next(Moment now, const Activity& activity);

  void own_succeeded();
  void own_failed(const Objection& objection, const Failure& failure, Moment now);
  // Another node's set-up or refresh is over, and it will have more to propose if more is due.
  void leave_to_others(Moment now);

 private:
  // An item, with its version when it was listed.
  using Queue = std::deque<std::pair<ItemId, Version>>;
  struct Job : AdminJob {
    Queue queue;
    Steady progressed = 0;
    std::optional<Failure> last_failure;
  };

  HoldingPtr parent_of(const ItemId& id, Ceremony kind) const;
  bool is_done(const Queue::value_type& entry, Ceremony kind) const;
  bool is_set_aside(const ItemId& id, Moment now) const;
  Queue oldest_first(const std::function<bool(const ItemId&, const LedgerItem&)>& wanted) const;
  void start_sweep(Moment now);
  std::vector<CertifiedRecord> take_batch(Queue& queue, Ceremony kind, Moment now,
                                          const Activity& activity);
  std::vector<Dealer> dealers_for(const Job& job, const Membership& old) const;
  std::optional<Proposal> next_ordered(Job& job, Moment now, const Activity& activity);
  std::optional<Proposal> next_due(Moment now, const Activity& activity);
  void stamp(Proposal& proposal, Moment now);
  Steady stagger() const;
  Steady turn() const;

  const MemberSettings& settings_;
  const Ledger& ledger_;
  Driver& driver_;
  std::deque<Job> jobs_;
  Queue sweep_;
  std::map<ItemId, Steady> set_aside_;  // Until when.
  std::map<IdentityKey, unsigned> blame_;
  std::vector<Dealer> last_dealers_;
  Version to_exceed_;
  std::optional<std::uint64_t> committee_since_;
  Steady retry_at_ = 0, scan_at_ = 0, others_until_ = 0;
  unsigned failures_ = 0;
};

}  // namespace qhsm::threshold
