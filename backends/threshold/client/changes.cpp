#include "threshold/client/changes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"

namespace qhsm::client {
namespace {

void expect(bool holds, const std::string& why) {
  if (!holds) throw Error(CKR_ARGUMENTS_BAD, why);
}

template <class Item>
void add_missing(std::vector<Item>& list, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

std::string rate_of(const wire::Quota& quota) {
  return fmt::format("{} operations in {} s", quota.operations, quota.seconds);
}

// One line for each setting, such that no change can go without one.
std::vector<std::string> statements(const wire::GroupFile& file) {
  std::vector<std::string> lines{
      "name " + file.name, fmt::format("threshold {} of {}", file.k, file.nodes.size()),
      fmt::format("epoch {} s", file.epoch_seconds),
      fmt::format("unused session keys are erased after {} s", file.session_key_seconds),
      fmt::format("{} of the admins must sign", file.quorum)};
  if (file.purge_after_seconds != 0) {
    lines.push_back(fmt::format("retired keys are purged after {} s", file.purge_after_seconds));
  }
  unsigned number = 0;
  for (const wire::NodeEntry& node : file.nodes) {
    lines.push_back(
        fmt::format("node {} is {} at {}", ++number, to_hex(node.identity), node.address));
    if (node.custodian) {
      lines.push_back(fmt::format("node {} backs up to {}", number, to_hex(*node.custodian)));
    }
  }
  for (const wire::Admin& admin : file.admins) {
    lines.push_back(fmt::format("admin {} is {}", to_hex(admin.key), admin.name));
  }
  for (const wire::Client& client : file.clients) {
    const std::string who = fmt::format("client {} ({})", to_hex(client.key), client.name);
    lines.push_back(who + (client.may_create ? " may make keys" : " may connect"));
    for (const wire::IdentityKey& owner : client.granted_owners) {
      const wire::Client* named = file.find_client(owner);
      lines.push_back(fmt::format("{} may use all keys of {}{}", who, to_hex(owner),
                                  named != nullptr ? " (" + named->name + ")" : ""));
    }
    for (const wire::ItemId& id : client.granted_keys) {
      lines.push_back(fmt::format("{} may use key {}", who, to_hex(id)));
    }
    if (client.quota) lines.push_back(who + " is limited to " + rate_of(*client.quota));
  }
  for (const wire::KeyQuota& each : file.key_quotas) {
    lines.push_back((each.key ? "key " + to_hex(*each.key) : "each key") + " is limited to " +
                    rate_of(each.quota));
  }
  return lines;
}

}  // namespace

void grant(wire::GroupFile& file, const Grant& granted) {
  auto client = std::ranges::find(file.clients, granted.name, &wire::Client::name);
  if (client == file.clients.end()) {
    expect(granted.key.has_value(),
           fmt::format("there is no client {}; for a new one give --client-key, which `qhsm token "
                       "info` shows on its host",
                       granted.name));
    client = file.clients.insert(client, {.name = granted.name, .key = *granted.key});
  }
  expect(!granted.key || client->key == *granted.key,
         fmt::format("the client {} has another key; revoke it first", granted.name));
  add_missing(client->granted_owners, granted.owners);
  add_missing(client->granted_keys, granted.keys);
  client->may_create = granted.may_create.value_or(client->may_create);
  client->quota = granted.quota.value_or(client->quota);
}

void revoke(wire::GroupFile& file, const Grant& revoked) {
  const auto client = std::ranges::find(file.clients, revoked.name, &wire::Client::name);
  expect(client != file.clients.end(), "there is no client " + revoked.name);
  for (const wire::IdentityKey& owner : revoked.owners) {
    expect(std::erase(client->granted_owners, owner) > 0,
           fmt::format("{} was not granted the keys of {}", revoked.name, to_hex(owner)));
  }
  for (const wire::ItemId& id : revoked.keys) {
    expect(std::erase(client->granted_keys, id) > 0,
           fmt::format("{} was not granted the key {} by itself", revoked.name, to_hex(id)));
  }
  if (revoked.owners.empty() && revoked.keys.empty()) file.clients.erase(client);
}

void change_nodes(wire::GroupFile& file, std::set<std::size_t> leaving,
                  std::vector<wire::NodeEntry> joining) {
  const std::vector<wire::IdentityKey> present = file.node_identities();
  for (wire::NodeEntry& node : joining) {
    expect(std::ranges::find(present, node.identity) == present.end(),
           "a new node needs a new identity; to move a node, use `qhsm group amend --address`");
    if (leaving.empty()) {
      file.nodes.push_back(std::move(node));
    } else {
      file.nodes[leaving.extract(leaving.begin()).value()] = std::move(node);
    }
  }
  for (auto index = leaving.rbegin(); index != leaving.rend(); ++index) {
    file.nodes.erase(file.nodes.begin() + static_cast<long>(*index));
  }
}

void set_key_quota(wire::GroupFile& file, const std::optional<wire::ItemId>& key,
                   const std::optional<wire::Quota>& quota) {
  std::erase_if(file.key_quotas, [&](const wire::KeyQuota& each) { return each.key == key; });
  if (quota) file.key_quotas.push_back({key, *quota});
}

std::string short_hash_of(const wire::GroupFile& file) {
  return to_hex(hash_of(file)).substr(0, 32);
}

std::vector<std::string> differences(const wire::GroupFile* before, const wire::GroupFile& after) {
  const std::vector<std::string> old_lines =
      before != nullptr ? statements(*before) : std::vector<std::string>();
  const std::vector<std::string> new_lines = statements(after);
  std::vector<std::string> changed;
  const auto list = [&](const char* mark, const auto& lines, const auto& others) {
    const std::set<std::string_view> unchanged(others.begin(), others.end());
    for (const std::string& line : lines) {
      if (!unchanged.contains(line)) changed.push_back(mark + line);
    }
  };
  list("- ", old_lines, new_lines);
  list("+ ", new_lines, old_lines);
  return changed;
}

}  // namespace qhsm::client
