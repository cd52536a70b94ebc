#include "threshold/node/status_board.hpp"

#include "qhsm_version.hpp"

namespace qhsm::node {

StatusBoard::StatusBoard(Core& core, Router& router, Custody& custody)
    : core_(core),
      custody_(custody),
      fixed_{.software = QHSM_VERSION,
             .backend = std::string(core.opened.kind->name),
             .started = unix_time_ms()} {
  update();
  router.add(kAnyone, this, &StatusBoard::give);
  core.keeper.every(150ms, [this, pace = ScanPace(core.keys)]() mutable {
    if (pace.take_turn()) update();
  });
}

void StatusBoard::update() {
  wire::Status status = fixed_;
  status.group = core_.authority.policy()->history().membership()->hash;
  status.keys = core_.keys.held_count();
  core_.keys.for_each({}, [&](const Key& key, Millis) {
    if (key.held() && key.state() == wire::KeyState::retired) ++status.retired_keys;
    return true;
  });
  custody_.report(status);
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
}

wire::Status StatusBoard::current() const {
  std::unique_lock lock(mutex_);
  wire::Status status = status_;
  lock.unlock();
  status.now = unix_time_ms();
  if (core_.audit.backed_up()) {
    status.alarms.emplace_back(
        "the audit log cannot be written, so no key is served: check the disk");
  }
  return status;
}

void StatusBoard::give(const CallPtr& call, wire::GetStatus&) { call->reply(current()); }

}  // namespace qhsm::node
