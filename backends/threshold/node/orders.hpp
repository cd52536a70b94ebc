#pragma once

#include "threshold/node/key_life.hpp"
#include "threshold/node/order_book.hpp"
#include "threshold/node/status_board.hpp"

namespace qhsm::node {

// Does what admins ask. Anyone may deliver an order: its signatures are what counts.
class Orders {
 public:
  Orders(Core& core, Router& router, OrderBook& book, KeyLife& life, Custody& custody,
         StatusBoard& board);

 private:
  void submit(const CallPtr& call, wire::SubmitOrder& request);
  void start_ceremonies(const CallPtr& call, const wire::Order& order);
  void conclude(const CallPtr& call, const wire::Order& order);
  void give_backup(const CallPtr& call, wire::GetBackup& request);
  void load_backup(const CallPtr& call, wire::LoadBackup& request);
  void read_audit(const CallPtr& call, wire::ReadAudit& request);
  wire::CustodianKey custodian() const;

  Core& core_;
  OrderBook& book_;
  KeyLife& life_;
  Custody& custody_;
  StatusBoard& board_;
};

}  // namespace qhsm::node
