#include "threshold/node/authority.hpp"

#include <fmt/core.h>

#include "threshold/wire/codec.hpp"

namespace qhsm::node {

std::string short_hex(ByteView id) { return to_hex(id.first(8)); }

Policy::Policy(wire::History history) : history_(std::move(history)) {
  const auto add = [this](const IdentityKey& key, Role role, std::string_view name,
                          const wire::Client* client = nullptr) {
    parties_.insert_or_assign(key,
                              Party{role, fmt::format("{} ({})", name, short_hex(key)), client});
  };
  add(wire::observer_of(file()).key(), kObserver, "observer");
  for (const threshold::MembershipPtr& members : history_.memberships()) {
    const bool current = members == history_.membership();
    for (threshold::NodeId node = 1; node <= members->n(); ++node) {
      add(members->identity(node), kNode, current ? fmt::format("node {}", node) : "former node");
    }
  }
  for (const wire::Admin& admin : file().admins) add(admin.key, kAdmin, "admin " + admin.name);
  for (const wire::Client& client : file().clients) {
    add(client.key, kClient, "client " + client.name, &client);
  }
  for (const wire::KeyQuota& each : file().key_quotas) key_quotas_[each.key] = each.quota;
}

const Party* Policy::find(const IdentityKey& identity) const {
  const auto found = parties_.find(identity);
  return found == parties_.end() ? nullptr : &found->second;
}

std::string Policy::name_of(const IdentityKey& identity) const {
  const Party* party = find(identity);
  return party != nullptr ? party->name : fmt::format("stranger ({})", short_hex(identity));
}

const wire::Quota* Policy::quota_of(const ItemId& key) const {
  auto found = key_quotas_.find(key);
  if (found == key_quotas_.end()) found = key_quotas_.find(std::nullopt);
  return found == key_quotas_.end() ? nullptr : &found->second;
}

Authority::Authority(Rows& rows) : rows_(rows) {
  std::optional<wire::History> history = stored_history(rows);
  require(history.has_value(), CKR_FUNCTION_FAILED,
          "the node has joined no group: run qhsm-node join");
  policy_ = std::make_shared<const Policy>(std::move(*history));
}

std::optional<wire::History> Authority::stored_history(Rows& rows) {
  std::vector<wire::GroupFile> files;
  rows.read(Table::group_files, [&](ByteView, ByteView value) {
    files.push_back(wire::from_cbor<wire::GroupFile>(value));
  });
  if (files.empty()) return std::nullopt;
  std::ranges::sort(files, {}, &wire::GroupFile::generation);
  return wire::History(files);
}

void Authority::store_files(Rows& rows, std::span<const wire::GroupFile> files) {
  std::vector<Change> changes;
  for (const wire::GroupFile& file : files) {
    changes.push_back(
        {Table::group_files, wire::to_cbor(file.generation), wire::to_secret_cbor(file)});
  }
  rows.write(std::move(changes));
}

PolicyPtr Authority::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

std::vector<wire::GroupFile> Authority::extend(std::span<const wire::GroupFile> files) {
  wire::History history = policy()->history();
  const std::uint64_t before = history.generation();
  if (!history.extend(files)) return {};
  std::vector<wire::GroupFile> added = history.files_after(before);
  PolicyPtr next = std::make_shared<const Policy>(std::move(history));
  store_files(rows_, added);
  const std::scoped_lock lock(mutex_);
  policy_.swap(next);
  return added;
}

}  // namespace qhsm::node
