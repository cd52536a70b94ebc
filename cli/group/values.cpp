#include "group/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "threshold/wire/group_messages.hpp"

namespace qhsm::cli {
namespace {

constexpr const char* kNodeForm = "ADDRESS=IDENTITY[,CUSTODIAN]";

template <class Number = std::uint32_t>
std::optional<Number> parse_count(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end() || error != std::errc() || number == 0) return std::nullopt;
  return number;
}

// These values come from files, as in $(<node.pub), with whatever an editor has put around them.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

Parameter group_argument() { return argument("FILE", "The group file"); }

Parameter node_option(std::string name, std::string help) {
  return option(std::move(name), "NODE", std::move(help) + ", as " + kNodeForm).repeated();
}

Parameter admin_option(std::string name, std::string help) {
  return option(std::move(name), "NAME=KEY", std::move(help)).repeated();
}

wire::IdentityKey parse_public_key(std::string_view hex) {
  wire::IdentityKey key{};
  const std::optional<Bytes> bytes = from_hex(trimmed(hex));
  if (!bytes || bytes->size() != key.size()) {
    throw UsageError(fmt::format("'{}' is not a public key, which is 64 hex digits", hex));
  }
  std::ranges::copy(*bytes, key.begin());
  return key;
}

std::pair<std::string, std::string> parse_pair(const std::string& text, std::string_view form) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string::npos) throw UsageError(fmt::format("'{}' is not {}", text, form));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

wire::NodeEntry parse_node(const std::string& text) {
  const auto [address, keys] = parse_pair(text, kNodeForm);
  const std::size_t comma = keys.find(',');
  wire::NodeEntry node{address, parse_public_key(keys.substr(0, comma))};
  if (comma != std::string::npos) node.custodian = parse_public_key(keys.substr(comma + 1));
  return node;
}

wire::Admin parse_admin(const std::string& text) {
  const auto [name, key] = parse_pair(text, "NAME=KEY");
  return {name, parse_public_key(key)};
}

std::optional<wire::Quota> parse_quota(std::string_view text) {
  if (text == "none") return std::nullopt;
  const std::size_t slash = text.find('/');
  const auto operations = parse_count(text.substr(0, slash));
  const auto seconds = slash == text.npos ? std::nullopt : parse_count(text.substr(slash + 1));
  if (!operations || !seconds) {
    throw UsageError(fmt::format("'{}' is not a quota: give COUNT/SECONDS, or none", text));
  }
  return wire::Quota{*operations, *seconds};
}

Checkpoint parse_checkpoint(std::string_view text) {
  text = trimmed(text);
  const std::size_t colon = text.find(':');
  const auto number = parse_count<std::uint64_t>(text.substr(0, colon));
  const auto hash = colon == text.npos ? std::nullopt : from_hex(text.substr(colon + 1));
  if (!number || !hash || hash->size() != sizeof(wire::AuditEntry::hash)) {
    throw UsageError(
        fmt::format("'{}' is not a checkpoint: a number, ':' and 64 hex digits", text));
  }
  return {*number, *hash};
}

std::size_t parse_node_number(std::string_view text, std::size_t count) {
  const std::optional<std::uint32_t> number = parse_count(text);
  if (!number || *number > count) {
    throw UsageError(fmt::format("'{}' is not a node's number, from 1 to {}", text, count));
  }
  return *number - 1;
}

std::uint32_t epoch_in(const Arguments& given) {
  return static_cast<std::uint32_t>(given.number("--epoch", 1, UINT32_MAX));
}

unsigned threshold_in(const Arguments& given) {
  return static_cast<unsigned>(given.number("--threshold", 1, threshold::kMaxNodes));
}

}  // namespace qhsm::cli
