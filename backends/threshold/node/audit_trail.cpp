#include "threshold/node/audit_trail.hpp"

#include <fmt/core.h>

#include "base/owned.hpp"

namespace qhsm::node {
namespace {

constexpr auto kFlushPeriod = 250ms;
constexpr std::size_t kMaxWaiting = 100'000;
constexpr std::uint64_t kRefusalsPerFlush = 4;
constexpr std::size_t kPageBytes = std::size_t{8} << 20;
constexpr std::size_t kEntryOverhead = 64;
constexpr std::size_t kMaxProblems = 100;

}  // namespace

AuditTrail::AuditTrail(store::Store& store, Worker& scribe) : store_(store) {
  scribe.every(kFlushPeriod, [this] { flush(); });
}

void AuditTrail::record(std::string actor, std::string action, std::string detail) {
  store::AuditEvent event{std::move(actor), std::move(action), std::move(detail), unix_time_ms()};
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(event));
}

void AuditTrail::record_refusal(std::string actor, std::string detail) {
  {
    const std::scoped_lock lock(mutex_);
    if (++refusals_ > kRefusalsPerFlush) return;
  }
  record(std::move(actor), "refused", std::move(detail));
}

bool AuditTrail::backed_up() const {
  const std::scoped_lock lock(mutex_);
  return failing_ || waiting_.size() >= kMaxWaiting;
}

void AuditTrail::flush() {
  const std::scoped_lock writing(writing_);
  const auto write = [this] {
    if (unwritten_.empty()) return;
    const OnExit note_outcome([this] {
      const std::scoped_lock lock(mutex_);
      failing_ = !unwritten_.empty();
    });
    store_.write([this](store::Transaction& transaction) {
      for (const store::AuditEvent& event : unwritten_) transaction.audit(event);
    });
    unwritten_ = {};
  };
  write();  // What an earlier failure has left.
  {
    const std::scoped_lock lock(mutex_);
    unwritten_.swap(waiting_);
    if (const std::uint64_t count = std::exchange(refusals_, 0); count > kRefusalsPerFlush) {
      unwritten_.push_back(
          {"node", "refused", fmt::format("{} more requests", count - kRefusalsPerFlush)});
    }
  }
  write();
}

wire::AuditPage AuditTrail::read(std::uint64_t from) {
  flush();
  wire::AuditPage page;
  std::size_t size = 0;
  store::AuditVerdict verdict = store_.read_audit_log(from, [&](const store::AuditEntry& entry) {
    size += kEntryOverhead + entry.actor.size() + entry.action.size() + entry.detail.size();
    if (size > kPageBytes) return;
    page.entries.push_back({entry.link.number, entry.link.hash, entry.time_ms, entry.actor,
                            entry.action, entry.detail});
  });
  page.first = verdict.first;
  page.last = verdict.last.number;
  page.last_hash = verdict.last.hash;
  page.problems = std::move(verdict.problems);
  page.problems.resize(std::min(page.problems.size(), kMaxProblems));
  return page;
}

}  // namespace qhsm::node
