// The values that the group commands take. The parsers throw UsageError.
#pragma once

#include "framework/command.hpp"
#include "threshold/wire/group_file.hpp"

namespace qhsm::cli {

Parameter group_argument();
Parameter node_option(std::string name, std::string help);
Parameter admin_option(std::string name, std::string help);

wire::IdentityKey parse_public_key(std::string_view hex);
// "LEFT=RIGHT", split at the last sign. `form` is for the error.
std::pair<std::string, std::string> parse_pair(const std::string& text, std::string_view form);
// "ADDRESS=IDENTITY[,CUSTODIAN]".
wire::NodeEntry parse_node(const std::string& text);
// "NAME=KEY".
wire::Admin parse_admin(const std::string& text);
// "COUNT/SECONDS", or "none".
std::optional<wire::Quota> parse_quota(std::string_view text);
// A place in a node's audit log: "NUMBER:HASH".
struct Checkpoint {
  std::uint64_t number = 0;
  Bytes hash;
};
Checkpoint parse_checkpoint(std::string_view text);
// From 1 to `count`; returns the index.
std::size_t parse_node_number(std::string_view text, std::size_t count);

std::uint32_t epoch_in(const Arguments& given);
unsigned threshold_in(const Arguments& given);

}  // namespace qhsm::cli
