// The audit log is kept as records of its own kind, so the manifest, rotation and backups cover it.
#pragma once

#include "base/bytes.hpp"
#include "store/audit_log.hpp"
#include "store/profile.hpp"

namespace qhsm::store {

// Cuts the event to its limits and fills in its defaults.
AuditEvent completed(AuditEvent event, Role role);
AuditLink next_link(const AuditLink& previous, const AuditEvent& event);

// The events of one record. With its row's overhead it fits in one page of the file.
class AuditSegment {
 public:
  static constexpr std::size_t kPerMib = 256;

  explicit AuditSegment(const AuditLink& previous) : previous_(previous) {}
  explicit AuditSegment(ByteView stored);

  const AuditLink& previous() const { return previous_; }
  const std::vector<AuditEvent>& events() const { return events_; }
  AuditLink last_link() const;
  // False if it is too full. An empty one takes any completed event.
  bool try_add(const AuditEvent& event);
  Bytes stored() const;

 private:
  AuditLink previous_;
  std::vector<AuditEvent> events_;
  std::size_t size_ = 0;
};

}  // namespace qhsm::store
