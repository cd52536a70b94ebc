#include "threshold/wire/text_files.hpp"

#include <fmt/core.h>

#include "threshold/wire/codec.hpp"
#include "threshold/wire/toml_table.hpp"

namespace qhsm::wire {
namespace {

constexpr unsigned kFormat = 1;

class TomlText {
 public:
  void line(std::string_view text) { text_ += fmt::format("{}\n", text); }
  void section(std::string_view name) { text_ += fmt::format("\n[[{}]]\n", name); }
  void raw(std::string_view key, std::string_view value) {
    text_ += fmt::format("{} = {}\n", key, value);
  }
  void number(std::string_view key, std::uint64_t value) { raw(key, std::to_string(value)); }
  void text(std::string_view key, std::string_view value) { raw(key, toml_string(value)); }
  void hex(std::string_view key, ByteView value) { text(key, to_hex(value)); }
  void hex_list(std::string_view key, const auto& values) {
    if (values.empty()) return;
    raw(key, "[");
    for (const auto& value : values) text_ += fmt::format("  \"{}\",\n", to_hex(value));
    line("]");
  }
  void quota(const Quota& quota) {
    raw("quota",
        fmt::format("{{ operations = {}, seconds = {} }}", quota.operations, quota.seconds));
  }
  std::string finish(const std::vector<Endorsement>& signatures) {
    for (const Endorsement& each : signatures) {
      section("signature");
      hex("admin", each.admin);
      hex("value", each.signature);
    }
    return std::move(text_);
  }

 private:
  std::string text_;
};

TomlTable open_document(std::string_view text, std::string_view kind) {
  TomlTable top = TomlTable::parse(text);
  const std::string format = fmt::format("qhsm {} {}", kind, kFormat);
  if (!top.has("format") || top.text("format") != format) {
    throw Error(CKR_DATA_INVALID,
                fmt::format("it is no {} file that this release reads: those have format = \"{}\"",
                            kind, format));
  }
  return top;
}

std::vector<Endorsement> read_signatures(const TomlTable& top) {
  std::vector<Endorsement> signatures;
  for (const TomlTable& each : top.tables("signature")) {
    each.allow_only({"admin", "value"});
    signatures.push_back({each.hex<IdentityKey>("admin"), each.hex<Signature>("value")});
  }
  return signatures;
}

Quota read_quota(const TomlTable& parent) {
  const TomlTable table = parent.table("quota");
  table.allow_only({"operations", "seconds"});
  return {table.number("operations"), table.number("seconds")};
}

NodeEntry read_node(const TomlTable& table) {
  table.allow_only({"address", "identity", "custodian"});
  NodeEntry node{table.text("address"), table.hex<IdentityKey>("identity")};
  if (table.has("custodian")) node.custodian = table.hex<CustodianKey>("custodian");
  return node;
}

Client read_client(const TomlTable& table) {
  table.allow_only({"name", "key", "may_create", "granted_owners", "granted_keys", "quota"});
  Client client{.name = table.text("name"),
                .key = table.hex<IdentityKey>("key"),
                .granted_owners = table.hex_list_of<IdentityKey>("granted_owners"),
                .granted_keys = table.hex_list_of<ItemId>("granted_keys")};
  if (table.has("may_create")) client.may_create = table.flag("may_create");
  if (table.has("quota")) client.quota = read_quota(table);
  return client;
}

GroupFile read_generation(const TomlTable& top) {
  GroupFile file{.name = top.text("name"),
                 .id = top.hex<decltype(file.id)>("id"),
                 .generation = top.number("generation"),
                 .k = top.number("threshold"),
                 .quorum = top.number("quorum")};
  if (top.has("previous")) file.previous = top.hex<Digest>("previous");
  if (top.has("expires")) file.expires = top.time("expires");
  for (const auto& [key, value] : {std::pair{"epoch_seconds", &file.epoch_seconds},
                                   {"purge_after_seconds", &file.purge_after_seconds},
                                   {"session_key_seconds", &file.session_key_seconds}}) {
    if (top.has(key)) *value = top.number(key);
  }
  for (const TomlTable& each : top.tables("node")) file.nodes.push_back(read_node(each));
  for (const TomlTable& each : top.tables("admin")) {
    each.allow_only({"name", "key"});
    file.admins.push_back({each.text("name"), each.hex<IdentityKey>("key")});
  }
  for (const TomlTable& each : top.tables("client")) file.clients.push_back(read_client(each));
  for (const TomlTable& each : top.tables("key_quota")) {
    each.allow_only({"key", "quota"});
    KeyQuota& limit = file.key_quotas.emplace_back(KeyQuota{.quota = read_quota(each)});
    if (each.has("key")) limit.key = each.hex<ItemId>("key");
  }
  file.signatures = read_signatures(top);
  return file;
}

void write_parties(TomlText& out, const GroupFile& file) {
  for (const NodeEntry& node : file.nodes) {
    out.section("node");
    out.text("address", node.address);
    out.hex("identity", node.identity);
    if (node.custodian) out.hex("custodian", *node.custodian);
  }
  for (const Admin& admin : file.admins) {
    out.section("admin");
    out.text("name", admin.name);
    out.hex("key", admin.key);
  }
  for (const Client& client : file.clients) {
    out.section("client");
    out.text("name", client.name);
    out.hex("key", client.key);
    out.raw("may_create", client.may_create ? "true" : "false");
    out.hex_list("granted_owners", client.granted_owners);
    out.hex_list("granted_keys", client.granted_keys);
    if (client.quota) out.quota(*client.quota);
  }
}

Action read_action(const TomlTable& top) {
  const std::string name = top.text("action");
  for (unsigned i = 0; i <= static_cast<unsigned>(Action::last); ++i) {
    if (name_of(static_cast<Action>(i)) == name) return static_cast<Action>(i);
  }
  top.fail("action", "is not one that this release knows");
}

}  // namespace

std::string format_group(std::span<const GroupFile> files) {
  require(!files.empty(), CKR_ARGUMENTS_BAD, "there is no group file");
  const GroupFile& file = files.back();
  TomlText out;
  out.line("# A QuorumHSM group. Changing any value voids the signatures at the end.");
  out.text("format", fmt::format("qhsm group {}", kFormat));
  out.text("name", file.name);
  out.hex("id", file.id);
  out.number("generation", file.generation);
  if (file.previous != Digest{}) out.hex("previous", file.previous);
  if (file.expires != 0) out.raw("expires", toml_time(file.expires));
  out.number("threshold", file.k);
  out.number("quorum", file.quorum);
  out.number("epoch_seconds", file.epoch_seconds);
  out.number("purge_after_seconds", file.purge_after_seconds);
  out.number("session_key_seconds", file.session_key_seconds);
  std::vector<Bytes> history;
  for (const GroupFile& earlier : files.first(files.size() - 1)) {
    history.push_back(to_cbor(earlier));
  }
  out.hex_list("history", history);
  write_parties(out, file);
  for (const KeyQuota& limit : file.key_quotas) {
    out.section("key_quota");
    if (limit.key) out.hex("key", *limit.key);
    out.quota(limit.quota);
  }
  return out.finish(file.signatures);
}

std::vector<GroupFile> parse_group(std::string_view text) {
  const TomlTable top = open_document(text, "group");
  top.allow_only({"format", "name", "id", "generation", "previous", "expires", "threshold",
                  "quorum", "epoch_seconds", "purge_after_seconds", "session_key_seconds",
                  "history", "node", "admin", "client", "key_quota", "signature"});
  std::vector<GroupFile> files;
  try {
    for (const Bytes& each : top.hex_list("history")) files.push_back(from_cbor<GroupFile>(each));
  } catch (const MalformedCbor&) {
    top.fail("history", "is damaged");
  }
  files.push_back(read_generation(top));
  return files;
}

std::string format_order(const Order& order) {
  TomlText out;
  out.line("# An order to a QuorumHSM group. Read it before you sign it.");
  out.text("format", fmt::format("qhsm order {}", kFormat));
  out.text("action", name_of(order.action));
  out.hex("group", order.group);
  out.hex_list("nodes", order.nodes);
  out.raw("issued", toml_time(order.issued));
  out.raw("expires", toml_time(order.expires));
  out.hex("nonce", order.nonce);
  out.hex_list("keys", order.keys);
  for (const StandIn& each : order.stand_ins) {
    out.section("stand_in");
    out.hex("old_node", each.old_node);
    out.hex("new_node", each.new_node);
  }
  return out.finish(order.signatures);
}

Order parse_order(std::string_view text) {
  const TomlTable top = open_document(text, "order");
  top.allow_only({"format", "action", "group", "nodes", "issued", "expires", "nonce", "keys",
                  "stand_in", "signature"});
  Order order{.action = read_action(top),
              .group = top.hex<Digest>("group"),
              .nodes = top.hex_list_of<IdentityKey>("nodes"),
              .issued = top.time("issued"),
              .expires = top.time("expires"),
              .nonce = top.hex<decltype(order.nonce)>("nonce"),
              .keys = top.hex_list_of<ItemId>("keys"),
              .signatures = read_signatures(top)};
  for (const TomlTable& each : top.tables("stand_in")) {
    each.allow_only({"old_node", "new_node"});
    order.stand_ins.push_back(
        {each.hex<IdentityKey>("old_node"), each.hex<IdentityKey>("new_node")});
  }
  return order;
}

}  // namespace qhsm::wire
