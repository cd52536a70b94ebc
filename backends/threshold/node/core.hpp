#pragma once

#include "threshold/node/audit_trail.hpp"
#include "threshold/node/budget.hpp"
#include "threshold/node/counters.hpp"
#include "threshold/node/event_loop.hpp"
#include "threshold/node/key_table.hpp"
#include "threshold/node/opened_node.hpp"
#include "threshold/node/quotas.hpp"
#include "threshold/wire/channel.hpp"

namespace qhsm::node {

// What the parts of a running node share.
struct Core {
  Core(OpenedNode& node, unsigned thread_count);

  const IdentityKey& self() const { return opened.identity->key(); }
  void save_quotas();

  OpenedNode& opened;
  const unsigned threads;
  const wire::TlsContext tls;
  Budgets budgets;
  Counters counters;
  Rows rows;
  Authority authority;
  KeyTable keys;
  Quotas quotas;

  // Requests that use a key are answered on the loop's threads, which never wait for the others.
  EventLoop loop;
  Worker keeper;  // Ceremonies, orders and every other change to the node's state.
  Worker scribe;  // The audit log and the quotas.
  Worker helper;  // Looks up host names, or makes whole keys.
  AuditTrail audit;
};

}  // namespace qhsm::node
