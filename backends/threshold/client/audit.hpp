#pragma once

#include "threshold/client/client.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::client {

// A node's log from entry `from` to its present end, with what the node finds wrong with the chain.
// The client must have an admin's key.
wire::AuditPage read_audit(Client& client, Link& node, std::uint64_t from);

}  // namespace qhsm::client
