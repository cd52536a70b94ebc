// Orders that act on the shares.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"
#include "group/commands.hpp"
#include "group/signing.hpp"
#include "group/values.hpp"
#include "threshold/client/backup.hpp"
#include "threshold/client/changes.hpp"
#include "threshold/client/files.hpp"

namespace qhsm::cli {
namespace {

using wire::Action;

void order_only(const Arguments& given, Action action) {
  Change change(given);
  change.add_order(action);
  change.finish();
}

void purge(const Arguments& given) {
  Change change(given);
  wire::Order& order = change.add_order(Action::purge);
  for (const std::string& prefix : given.texts("ID")) {
    const wire::KeyInfo key = change.group().find_key(prefix);
    if (key.state == wire::KeyState::live && !given.has("--live")) {
      throw std::runtime_error(prefix +
                               " is in use; delete it from its token first, or add --live");
    }
    order.keys.push_back(key.id);
  }
  if (!given.has("--out")) {
    confirm(given, fmt::format("Erase all shares of {} keys for good", order.keys.size()));
  }
  change.finish();
}

// Its owner's token no longer has the key, and gets it back as a grant.
void unretire(const Arguments& given) {
  Change change(given);
  std::vector<wire::ItemId> ids;
  for (const std::string& prefix : given.texts("ID")) {
    const wire::KeyInfo key = change.group().find_key(prefix);
    if (key.state != wire::KeyState::retired) throw std::runtime_error(prefix + " is not retired");
    if (const wire::Client* owner = change.group().history()->newest().find_client(key.owner)) {
      client::grant(change.next_file(), {.name = owner->name, .keys = {key.id}});
    }
    ids.push_back(key.id);
  }
  change.add_order(Action::unretire).keys = std::move(ids);
  change.finish();
}

void require_ecdsa_to_go_on(client::Administration& group, const wire::GroupFile& next) {
  const threshold::Membership members{.k = next.k, .nodes = next.node_identities()};
  if (members.can_do_ecdsa()) return;
  for (const wire::KeyInfo& key : group.keys()) {
    if (key.public_key.type != KeyType::ec || !key.uses.sign) continue;
    throw std::runtime_error(fmt::format(
        "{} of {} could not sign with the ECDSA key {}, which takes 2k-1 nodes and k <= 5", next.k,
        members.n(), to_hex(key.id).substr(0, 16)));
  }
}

void reshare(const Arguments& given) {
  Change change(given);
  if (change.group().history()->newest().holds_whole_keys()) {
    throw std::runtime_error(
        "whole keys move to another node by `group backup` and `group restore`");
  }
  if (given.has("--add") || given.has("--remove") || given.has("--threshold")) {
    wire::GroupFile& file = change.next_file();
    std::set<std::size_t> leaving;
    for (const auto& each : given.texts("--remove")) {
      leaving.insert(parse_node_number(each, file.nodes.size()));
    }
    std::vector<wire::NodeEntry> joining;
    for (const auto& each : given.texts("--add")) joining.push_back(parse_node(each));
    client::change_nodes(file, std::move(leaving), std::move(joining));
    if (given.has("--threshold")) file.k = threshold_in(given);
    wire::check_group_file(file);
    require_ecdsa_to_go_on(change.group(), file);
  }
  change.add_order(Action::reshare);
  change.finish();
}

wire::BackupFile read_backup(const std::string& path) {
  const SecretBytes content = read_file(path, 4096 * kMiB - 1);
  return client::naming(path, [&] { return wire::parse_backup(content.expose()); });
}

void restore(const Arguments& given) {
  if (!given.has("--out")) {
    throw UsageError("a restore takes several people: add --out CHANGE_FILE");
  }
  Change change(given);
  wire::GroupFile& file = change.next_file();
  file.nodes.clear();
  for (const auto& each : given.texts("--node")) file.nodes.push_back(parse_node(each));
  if (given.has("--threshold")) file.k = threshold_in(given);
  wire::check_group_file(file);
  std::vector<wire::BackupFile> backups;
  for (const auto& path : given.texts("--backup")) backups.push_back(read_backup(path));
  auto stand_ins = client::choose_stand_ins(*change.group().history(), file, backups);
  change.add_order(Action::restore).stand_ins = std::move(stand_ins);
  change.finish();
}

void load_backup(const Arguments& given) {
  const std::string node = client::load_backup(
      client::Proposal::read(given.text("CHANGE_FILE")), read_backup(given.text("BACKUP_FILE")),
      client::read_custodian_key(given.text("--custodian-key")),
      given.has("--pin") ? given.hex("--pin") : Bytes());
  say(fmt::format("Loaded into {}.", node));
}

}  // namespace

Commands order_commands() {
  const Parameter ids = argument("ID", "A key, as 'group keys' shows it").repeated();
  const Parameter threshold = option("--threshold", "K", "A new threshold");
  return {
      {"group refresh", "Replace all shares now", with_signing({}),
       [](const Arguments& given) { order_only(given, Action::refresh); }},
      {"group purge", "Erase the shares of retired keys",
       with_signing({ids, flag("--live", "Even if a key is not retired"), yes_flag()}), purge},
      {"group unretire", "Bring back keys that a token has deleted", with_signing({ids}), unretire,
       "Each appears again in its owner's token, as a granted key."},
      {"group reshare", "Replace, add or remove nodes, or change the threshold",
       with_signing({node_option("--add", "A new node"),
                     option("--remove", "NUMBER", "A node that leaves, or is dead").repeated(),
                     threshold}),
       reshare,
       "It takes k of the old nodes and all of the new ones. Public keys stay the same, and\n"
       "signing goes on. With no change given, it finishes a reshare that was cut short."},
      {"group backup", "Save each node's shares, encrypted to its custodian",
       with_signing({option("--into", "DIR", "A new folder for the backup")}),
       [](const Arguments& given) { order_only(given, Action::backup); },
       "The keys of any k custodians, with this folder, are all the group's keys for ever."},
      {"group restore", "Start to rebuild a lost group on new nodes",
       with_signing({node_option("--node", "A new node").required(),
                     option("--backup", "BACKUP_FILE", "One of the k backups to restore from")
                         .repeated()
                         .required(),
                     threshold}),
       restore, "FILE must be the newest group file there is, even if the backup is older."},
      {"group load-backup",
       "As a custodian, send a backup to the node that restores it",
       {argument("CHANGE_FILE", "What 'group restore' wrote, signed"),
        argument("BACKUP_FILE", "The backup of this custodian's node"),
        option("--custodian-key", "KEY_FILE", "The custodian's key").required(),
        option("--pin", "HEX", "The group's pin, from your own notes; needed for whole keys")},
       load_backup},
  };
}

}  // namespace qhsm::cli
