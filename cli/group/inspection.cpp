// Looking at a group without changing it.
#include <fmt/core.h>

#include <cmath>

#include "crypto/hash.hpp"
#include "framework/output.hpp"
#include "group/commands.hpp"
#include "group/values.hpp"
#include "threshold/client/administration.hpp"
#include "threshold/client/audit.hpp"
#include "threshold/client/changes.hpp"
#include "threshold/client/files.hpp"
#include "threshold/client/status.hpp"

namespace qhsm::cli {
namespace {

constexpr std::size_t kShownDigits = 16;

Value optional_value(const auto& value) { return value ? Value(*value) : Value(); }

Record node_row(std::size_t index, const client::GroupStatus& group) {
  const client::NodeStatus& node = group.nodes[index];
  const auto known = [&](auto get) { return node.status ? Value(get(*node.status)) : Value(); };
  const auto age = [](const wire::Status& of, wire::Millis time) {
    return time == 0 ? Value() : Value((of.now - std::min(of.now, time)) / 1000);
  };
  const double milliseconds = std::chrono::duration<double, std::milli>(node.round_trip).count();
  return {{"node", index + 1},
          {"address", group.file.nodes[index].address},
          {"health", !node.status            ? "down"
                     : node.problems.empty() ? "ok"
                                             : "degraded"},
          {"round_trip_ms", known([&](auto&) { return std::round(milliseconds * 100) / 100; })},
          {"epoch_age_s", known([&](auto& of) { return age(of, of.epoch_time); })},
          {"oldest_share_s", known([&](auto& of) { return age(of, of.oldest_time); })},
          {"keys", known([](auto& of) { return of.keys; })},
          {"retired", known([](auto& of) { return of.retired_keys; })},
          {"version", known([](auto& of) { return of.software; })}};
}

void status(const Arguments& given) {
  const std::chrono::duration<double> timeout(given.real("--timeout", 0.1, 3600));
  client::Administration admin(given.text("FILE"),
                               std::chrono::duration_cast<client::Duration>(timeout));
  if (given.has("--wait")) {
    client::await_set_up(admin.client(), std::chrono::seconds(given.number("--wait", 1, 86400)));
  }
  const client::GroupStatus group = client::examine(admin.client());
  List nodes;
  for (std::size_t i = 0; i < group.nodes.size(); ++i) nodes.emplace_back(node_row(i, group));
  List margins;
  for (const client::Margin& each : group.margins()) {
    margins.emplace_back(Record{{"operation", each.operation},
                                {"offered", each.by_design.has_value()},
                                {"nodes_may_be_down", optional_value(each.by_design)},
                                {"more_may_fail_now", optional_value(each.now)}});
  }
  print_record(given, {{"group", group.file.name},
                       {"pin", client::short_hash_of(admin.history()->at(1))},
                       {"generation", group.file.generation},
                       {"hash", client::short_hash_of(group.file)},
                       {"threshold", group.file.k},
                       {"epoch_s", group.file.epoch_seconds},
                       {"healthy", group.problems.empty()},
                       {"problems", group.problems},
                       {"suspects", group.suspects},
                       {"nodes", std::move(nodes)},
                       {"tolerance", std::move(margins)}});
  if (!group.problems.empty()) throw std::runtime_error("the group is degraded");
}

void keys(const Arguments& given) {
  client::Administration group(given.text("FILE"));
  group.catch_up();
  const std::size_t digits = given.has("--json") ? std::string::npos : kShownDigits;
  std::vector<Record> rows;
  for (const wire::KeyInfo& key : group.keys()) {
    static constexpr std::array kStates{"live", "session", "retired"};
    const PublicKey public_key = checked_public_key(key.public_key);
    rows.push_back({{"id", to_hex(key.id).substr(0, digits)},
                    {"type", wire::type_name(public_key)},
                    {"state", kStates.at(static_cast<std::size_t>(key.state))},
                    {"owner", group.name_of_client(key.owner)},
                    {"public_key_sha256",
                     to_hex(digest_of(Hash::sha256, to_spki(public_key))).substr(0, digits)}});
  }
  print_table(given, rows, "The group holds no keys.");
}

void look_for(wire::AuditPage& log, const Checkpoint& expected) {
  const auto entry = std::ranges::find(log.entries, expected.number, &wire::AuditEntry::number);
  if (entry != log.entries.end() && same_bytes(entry->hash, expected.hash)) return;
  log.problems.emplace_back(expected.number < log.first
                                ? "the checkpoint has aged out of the log"
                                : "the log lacks the checkpoint: the node was rolled back");
}

void audit(const Arguments& given) {
  const auto group = std::make_shared<client::KnownGroup>(client::read_history(given.text("FILE")));
  client::Client admin(group, client::read_admin_key(given.text("--admin-key")),
                       client::kDefaultTimeout, client::Faults::unlogged);
  const client::Links nodes = admin.newest_links();
  client::Link& node = *nodes[parse_node_number(given.text("NODE"), nodes.size())];
  const std::uint64_t from = given.number("--from", 1, UINT64_MAX);
  std::optional<Checkpoint> expected;
  if (given.has("--expect")) expected = parse_checkpoint(given.text("--expect"));
  wire::AuditPage log =
      client::read_audit(admin, node, expected ? std::min(from, expected->number) : from);
  if (expected) look_for(log, *expected);

  List events;
  for (const wire::AuditEntry& entry : log.entries) {
    if (entry.number < from) continue;
    events.emplace_back(Record{{"number", entry.number},
                               {"time", utc_time(static_cast<std::int64_t>(entry.time / 1000))},
                               {"actor", entry.actor},
                               {"action", entry.action},
                               {"detail", entry.detail}});
  }
  print_record(given, {{"verified", log.problems.empty()},
                       {"oldest_event", log.first},
                       {"checkpoint", fmt::format("{}:{}", log.last, to_hex(log.last_hash))},
                       {"problems", log.problems},
                       {"events", std::move(events)}});
  if (!log.problems.empty()) throw std::runtime_error("the node's audit log does not verify");
}

}  // namespace

Commands inspection_commands() {
  return {
      {"group status",
       "Show how the nodes are doing",
       {group_argument(),
        option("--timeout", "SECONDS", "How long to wait for a node").or_else("5"),
        option("--wait", "SECONDS", "First wait up to so long for all nodes to serve"),
        json_flag()},
       status,
       "It needs no key, and exits with 1 if the group is degraded."},
      {"group keys", "List the keys that the nodes hold", {group_argument(), json_flag()}, keys},
      {"group audit",
       "Show and verify a node's audit log",
       {group_argument(), argument("NODE", "The node's number"),
        option("--admin-key", "KEY_FILE", "Any one admin's key").required(),
        option("--from", "NUMBER", "The first event to show").or_else("1"),
        option("--expect", "CHECKPOINT", "Fail unless the log continues from it"), json_flag()},
       audit,
       "Keep the checkpoint, and give it to --expect next time to learn if the node was rolled "
       "back."},
  };
}

}  // namespace qhsm::cli
