// New generations of the group file that leave the shares where they are.
#include "group/commands.hpp"
#include "group/signing.hpp"
#include "group/values.hpp"
#include "threshold/client/changes.hpp"

namespace qhsm::cli {
namespace {

client::Grant grant_in(const Arguments& given, client::Administration& group) {
  client::Grant named{.name = given.text("CLIENT")};
  for (const auto& each : given.texts("--keys-of")) named.owners.push_back(group.find_client(each));
  for (const auto& each : given.texts("--key")) named.keys.push_back(group.find_key(each).id);
  return named;
}

void grant(const Arguments& given) {
  Change change(given);
  client::Grant granted = grant_in(given, change.group());
  if (given.has("--client-key")) granted.key = parse_public_key(given.text("--client-key"));
  if (given.has("--may-create")) granted.may_create = given.text("--may-create") == "yes";
  if (given.has("--quota")) granted.quota = parse_quota(given.text("--quota"));
  client::grant(change.next_file(), granted);
  change.finish();
}

void revoke(const Arguments& given) {
  Change change(given);
  client::revoke(change.next_file(), grant_in(given, change.group()));
  change.finish();
}

void amend_admins(const Arguments& given, wire::GroupFile& file) {
  for (const std::string& name : given.texts("--remove-admin")) {
    if (std::erase_if(file.admins, [&](const auto& admin) { return admin.name == name; }) == 0) {
      throw std::runtime_error("there is no admin " + name);
    }
  }
  for (const std::string& each : given.texts("--add-admin")) {
    file.admins.push_back(parse_admin(each));
  }
  if (given.has("--quorum")) {
    file.quorum = static_cast<unsigned>(given.number("--quorum", 1, file.admins.size()));
  }
}

void amend_nodes(const Arguments& given, wire::GroupFile& file) {
  for (const std::string& each : given.texts("--address")) {
    const auto [number, address] = parse_pair(each, "NUMBER=ADDRESS");
    file.nodes[parse_node_number(number, file.nodes.size())].address = address;
  }
  for (const std::string& each : given.texts("--custodian")) {
    const auto [number, key] = parse_pair(each, "NUMBER=KEY");
    file.nodes[parse_node_number(number, file.nodes.size())].custodian = parse_public_key(key);
  }
}

void amend(const Arguments& given) {
  Change change(given);
  wire::GroupFile& file = change.next_file();
  amend_admins(given, file);
  amend_nodes(given, file);
  if (given.has("--epoch")) file.epoch_seconds = epoch_in(given);
  if (given.has("--purge-after")) {
    file.purge_after_seconds =
        static_cast<std::uint32_t>(given.number("--purge-after", 0, UINT32_MAX));
  }
  for (const std::string& each : given.texts("--key-quota")) {
    const auto [key, quota] = parse_pair(each, "ID=COUNT/SECONDS");
    const auto id = key == "each" ? std::nullopt : std::optional(change.group().find_key(key).id);
    client::set_key_quota(file, id, parse_quota(quota));
  }
  if (client::differences(&change.group().history()->newest(), file).empty()) {
    throw UsageError("nothing would change; see --help for what can");
  }
  change.finish();
}

}  // namespace

Commands access_commands() {
  const Parameter client = argument("CLIENT", "The client's name");
  const Parameter owner = option("--keys-of", "CLIENT", "All keys of this client").repeated();
  const Parameter key = option("--key", "ID", "One key, as 'group keys' shows it").repeated();
  return {
      {"group grant", "Admit a token as a client, or let it use other clients' keys",
       with_signing({client, option("--client-key", "KEY", "For a new client: its public key"),
                     owner, key,
                     option("--quota", "COUNT/SECONDS", "Limit its operations; or none"),
                     option("--may-create", "yes|no", "Whether it may make keys (at first, yes)")
                         .one_of({"yes", "no"})}),
       grant,
       "A granted key that has a CKA_ID appears in the client's token, with its public key and\n"
       "certificates, and follows the changes that its owner makes."},
      {"group revoke", "Shut a client out, or take back a grant",
       with_signing({client, owner, key}), revoke,
       "With no --keys-of or --key the client is removed. Its keys stay, for others to use."},
      {"group amend", "Change the admins, the epoch, quotas of keys, addresses or custodians",
       with_signing(
           {admin_option("--add-admin", "A new admin and their public key"),
            option("--remove-admin", "NAME", "An admin to remove").repeated(),
            option("--quorum", "COUNT", "How many admins must sign"),
            option("--epoch", "SECONDS", "How often shares are refreshed"),
            option("--key-quota", "ID=COUNT/SECONDS", "Limit a key; ID may be each, the quota none")
                .repeated(),
            option("--purge-after", "SECONDS",
                   "Erase keys so long after they are retired; 0: never"),
            option("--address", "NUMBER=ADDRESS", "Where a node is").repeated(),
            option("--custodian", "NUMBER=KEY", "Who can open a node's backups").repeated()}),
       amend},
  };
}

}  // namespace qhsm::cli
