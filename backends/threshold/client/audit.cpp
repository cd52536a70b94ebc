#include "threshold/client/audit.hpp"

#include <fmt/core.h>

#include "threshold/client/call.hpp"

namespace qhsm::client {

wire::AuditPage read_audit(Client& client, Link& node, std::uint64_t from) {
  Call call(client, "read the audit log");
  const Outcome reached = call.reach(node);
  const auto page_from = [&](std::uint64_t number) {
    call.extend(12 * client.timeout());  // The node checks the whole chain first.
    return call.insist(reached, wire::ReadAudit{number});
  };
  wire::AuditPage whole = page_from(from);
  while (!whole.entries.empty() && whole.entries.back().number < whole.last) {
    const std::uint64_t next = whole.entries.back().number + 1;
    wire::AuditPage page = page_from(next);
    if (page.entries.empty() || page.entries.back().number < next) {
      whole.problems.push_back(fmt::format("the node does not send entry {}", next));
      break;
    }
    for (wire::AuditEntry& entry : page.entries) {
      if (entry.number <= whole.last) whole.entries.push_back(std::move(entry));
    }
    if (whole.entries.back().number < next) break;
  }
  return whole;
}

}  // namespace qhsm::client
