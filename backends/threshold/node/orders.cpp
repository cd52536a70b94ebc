#include "threshold/node/orders.hpp"

#include <fmt/core.h>

namespace qhsm::node {
namespace {

constexpr Millis kBackupWindow = 600'000;

}  // namespace

Orders::Orders(Core& core, Router& router, OrderBook& book, KeyLife& life, Custody& custody,
               StatusBoard& board)
    : core_(core), book_(book), life_(life), custody_(custody), board_(board) {
  router.add(kAnyone, core.keeper, this, &Orders::submit);
  router.add(kAnyone, core.keeper, this, &Orders::give_backup);
  router.add(kAnyone, core.keeper, this, &Orders::load_backup);
  router.add(kAdmin, core.scribe, this, &Orders::read_audit);
}

void Orders::submit(const CallPtr& call, wire::SubmitOrder& request) {
  const wire::Order& order = request.order;
  book_.check_fresh(order);
  core_.audit.record(call->party().name, "order", summary_of(order, *core_.authority.policy()));
  core_.audit.flush();
  switch (order.action) {
    case wire::Action::purge:
    case wire::Action::unretire:
      life_.obey(order);
      return conclude(call, order);
    case wire::Action::backup:
      custodian();  // Refuses, before the order is spent, if there is none.
      call->session().may_back_up_until = unix_time_ms() + kBackupWindow;
      return conclude(call, order);
    case wire::Action::refresh:
    case wire::Action::reshare:
    case wire::Action::restore:
      return start_ceremonies(call, order);
  }
}

void Orders::start_ceremonies(const CallPtr& call, const wire::Order& order) {
  book_.set_running(order, true);
  OnExit failed_to_start([&] { book_.set_running(order, false); });
  custody_.carry_out(order, [this, call, order](const std::optional<std::string>& failure) {
    book_.set_running(order, false);
    call->attempt([&] {
      if (failure) throw Refused(Reason::failed, *failure);
      conclude(call, order);
    });
  });
  failed_to_start.cancel();
}

void Orders::conclude(const CallPtr& call, const wire::Order& order) {
  book_.spend(order);
  core_.rows.write_deferred();
  core_.audit.record("node", "done", "order=" + short_hex(hash_of(order)));
  board_.update();
  call->reply(wire::Done{});
}

wire::CustodianKey Orders::custodian() const {
  const PolicyPtr policy = core_.authority.policy();
  const std::optional<wire::CustodianKey> key =
      policy->history().find_node(core_.self())->custodian;
  refuse_unless(key.has_value(), Reason::invalid, "the group file gives this node no custodian");
  return *key;
}

void Orders::give_backup(const CallPtr& call, wire::GetBackup& request) {
  Session& session = call->session();
  refuse_unless(unix_time_ms() < session.may_back_up_until, Reason::not_granted,
                "a backup needs an order on the same connection");
  if (request.part == 0) {
    const threshold::Backup backup = custody_.backup();
    session.backup = {backup.contents, backup.keys};
    for (const SecretBytes& part : backup.parts) {
      session.backup.parts.push_back(wire::seal_for_custodian(custodian(), part.expose()));
    }
    core_.audit.record(call->party().name, "backup", fmt::format("keys={}", backup.keys));
    core_.audit.flush();
  }
  const Session::SealedBackup& backup = session.backup;
  refuse_unless(request.part < backup.parts.size(), Reason::invalid, "there is no such part");
  call->reply(wire::BackupPart{backup.contents, backup.keys,
                               static_cast<std::uint32_t>(backup.parts.size()),
                               backup.parts[request.part]});
}

void Orders::load_backup(const CallPtr& call, wire::LoadBackup& request) {
  book_.check_fresh(request.order);
  refuse_unless(request.order.action == wire::Action::restore, Reason::invalid,
                "loading a backup needs a restore order");
  custody_.load_backup(request.order, request.part.expose());
  core_.audit.record(call->party().name, "load",
                     summary_of(request.order, *core_.authority.policy()));
  call->reply(wire::Done{});
}

void Orders::read_audit(const CallPtr& call, wire::ReadAudit& request) {
  call->reply(core_.audit.read(request.from));
}

}  // namespace qhsm::node
