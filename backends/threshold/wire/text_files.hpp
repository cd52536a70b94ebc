// Group files and orders as TOML, for people to read, edit and carry to an offline key. The parsers
// throw CKR_DATA_INVALID, naming the line and the cause, and do not check signatures.
#pragma once

#include "threshold/wire/order.hpp"

namespace qhsm::wire {

// All generations from the first: the last in the clear, the others packed into its `history`. So
// one file is enough to pin a group, to join it, or to restore it once every node is gone.
std::string format_group(std::span<const GroupFile> files);
std::vector<GroupFile> parse_group(std::string_view text);

std::string format_order(const Order& order);
Order parse_order(std::string_view text);

}  // namespace qhsm::wire
