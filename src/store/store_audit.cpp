// Store's method for reading the audit log.
#include <fmt/core.h>

#include "store/audit_chain.hpp"
#include "store/engine.hpp"

namespace qhsm::store {
namespace {

// Follows the chain through segments that are given oldest first.
class ChainWalk {
 public:
  ChainWalk(std::uint64_t from, const std::function<void(const AuditEntry&)>& visit,
            const std::optional<AuditLink>& head)
      : from_(from), visit_(visit), head_(head) {}

  void take(const AuditSegment& segment) {
    if (verdict.first == 0) {
      verdict.first = segment.previous().number + 1;
    } else if (joined_ && segment.previous() != verdict.last) {
      broken();
    }
    joined_ = true;
    verdict.last = segment.previous();
    for (const AuditEvent& event : segment.events()) {
      // The segment may have grown since the walk began.
      if (head_ && verdict.last.number >= head_->number) break;
      verdict.last = next_link(verdict.last, event);
      if (verdict.last.number >= from_) visit_({event, verdict.last});
    }
  }

  // A segment has been dropped for its age since the walk began.
  void skip() { joined_ = false; }

  void finish() {
    if (joined_ && head_ != verdict.last) broken();
  }

  AuditVerdict verdict;

 private:
  void broken() {
    verdict.problems.push_back(fmt::format("the chain breaks after event {}", verdict.last.number));
  }

  std::uint64_t from_;
  const std::function<void(const AuditEntry&)>& visit_;
  std::optional<AuditLink> head_;
  bool joined_ = true;
};

}  // namespace

// Each segment is read in a transaction of its own, so a slow `visit` holds up no writer.
AuditVerdict Store::read_audit_log(std::uint64_t from,
                                   const std::function<void(const AuditEntry&)>& visit) {
  std::set<RecordId> segments;
  std::optional<ChainWalk> walk;
  engine_->reading([&](View& view, Connection& connection) {
    view.require_login();
    segments = view.load_catalog(connection).index().audit_segments();
    walk.emplace(from, visit,
                 view.manifest ? std::optional(view.manifest->audit_head) : std::nullopt);
    for (const auto& [id, casualty] : view.catalog->casualties()) {
      if (casualty.kind == Kind::audit || id == kUnknownRecord) {
        walk->verdict.problems.push_back(describe(id, casualty));
      }
    }
  });
  for (const RecordId id : segments) {
    std::optional<Record> record;
    engine_->reading([&](View& view, Connection& connection) {
      view.require_login();
      const Entry* entry = view.load_catalog(connection).index().get(id);
      if (entry == nullptr || entry->kind != Kind::audit) return walk->skip();
      record = view.load(connection, *view.codec(), *entry);
      if (!record) walk->verdict.problems.push_back(describe(id, {Fault::unreadable, Kind::audit}));
    });
    if (record) walk->take(AuditSegment(record->attributes.expose()));
  }
  walk->finish();
  return walk->verdict;
}

}  // namespace qhsm::store
