#pragma once

#include <set>

#include "threshold/node/core.hpp"
#include "threshold/wire/order.hpp"

namespace qhsm::node {

// Decides whether an order counts, and remembers those that have been used. For the keeper thread.
class OrderBook {
 public:
  explicit OrderBook(Core& core);

  // Throws unless the newest file's admins have signed it, it is in force, and it is neither spent
  // nor running.
  void check_fresh(const wire::Order& order) const;
  // Durable with the next write of rows.
  void spend(const wire::Order& order);
  void set_running(const wire::Order& order, bool running);

  // For an order that came with another node's proposal, and may come with many more.
  bool allows(const wire::Order& order, wire::Action action);

 private:
  void check(const wire::Order& order) const;

  Core& core_;
  std::map<Digest, Millis> spent_;  // Each with its expiry.
  std::set<Digest> running_;
  std::map<Digest, Instant> first_relayed_;
};

// For the audit log.
std::string summary_of(const wire::Order& order, const Policy& policy);

}  // namespace qhsm::node
