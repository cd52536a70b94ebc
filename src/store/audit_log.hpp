// The audit log: a hash chain of events, encrypted in the store. Writing and reading it need a
// login. Settings::audit_limit_mib bounds it. The store itself records its creation, changes of
// PINs, label and settings, wrong PINs (at the next login), rotation, restore and salvage.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace qhsm::store {

// The actor and the action are cut to 128 bytes and the detail to 1024. They may hold users' text,
// so pass them through printable() for a terminal.
struct AuditEvent {
  std::string actor;  // Empty: the role that is logged in, with the process's uid and pid.
  std::string action;
  std::string detail;
  std::uint64_t time_ms = 0;  // Unix time. 0: when it is written.
};

// The hash covers this event and all before it.
struct AuditLink {
  std::uint64_t number = 0;  // From 1.
  std::array<std::uint8_t, 32> hash{};
  bool operator==(const AuditLink&) const = default;
};

struct AuditEntry : AuditEvent {
  AuditLink link;
};

struct AuditVerdict {
  std::uint64_t first = 0;  // The oldest event that is kept.
  // Noted elsewhere and looked for later, this shows whether the whole file has been rolled back.
  AuditLink last;
  std::vector<std::string> problems;  // Empty if the chain is whole.
};

}  // namespace qhsm::store
