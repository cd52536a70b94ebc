// Keys for admins and custodians, and a new group's first file.
#include "base/files.hpp"
#include "framework/output.hpp"
#include "group/commands.hpp"
#include "group/signing.hpp"
#include "group/values.hpp"
#include "threshold/client/files.hpp"

namespace qhsm::cli {
namespace {

void keygen(const Arguments& given) {
  const std::string& path = given.text("KEY_FILE");
  say(to_hex(given.has("--custodian") ? client::make_custodian_key(path)
                                      : client::make_admin_key(path).key()));
}

void init(const Arguments& given) {
  wire::GroupFile file = wire::first_group_file(given.text("--name"));
  for (const std::string& each : given.texts("--node")) file.nodes.push_back(parse_node(each));
  for (const std::string& each : given.texts("--admin")) file.admins.push_back(parse_admin(each));
  if (file.admins.empty()) {
    if (given.texts("--admin-key").size() != 1) {
      throw UsageError("give --admin, or one --admin-key");
    }
    file.admins = {{"admin", client::read_admin_key(given.text("--admin-key")).key()}};
  }
  file.k = given.has("--threshold") ? threshold_in(given) : file.nodes.size() == 1 ? 1 : 2;
  file.epoch_seconds = epoch_in(given);
  file.quorum = given.has("--quorum")
                    ? static_cast<unsigned>(given.number("--quorum", 1, file.admins.size()))
                    : static_cast<unsigned>(file.admins.size() / 2 + 1);
  client::Proposal founding(std::move(file));
  sign_with_given_keys(given, founding);
  const std::string& path = given.text("FILE");
  write_file(path, bytes_of(founding.format()), Readers::everyone);
  for (const std::string& line : founding.summary()) say(line);
  say_next_steps(founding, path);
}

}  // namespace

Commands founding_commands() {
  return {
      {"group keygen",
       "Make an admin's or a custodian's key, and print its public half",
       {argument("KEY_FILE", "Where to write the private key"),
        flag("--custodian", "Make a key that opens one node's backups")},
       keygen,
       "Run it on the machine where the key will stay, which is no node and no application host."},
      {"group init",
       "Write a new group's file",
       {group_argument(), node_option("--node", "A node").required(),
        option("--threshold", "K", "How many shares make a key (default 2)"),
        option("--name", "NAME", "The group's name").or_else("group"),
        option("--epoch", "SECONDS", "How often shares are refreshed").or_else("300"),
        admin_option("--admin", "An admin and their public key (default: that of --admin-key)"),
        option("--quorum", "COUNT", "How many admins must sign (default: more than half)"),
        admin_key_option()},
       init,
       "ADDRESS is HOST:PORT, unix:PATH or vsock:CID:PORT. IDENTITY is what 'qhsm-node init'\n"
       "printed on that host, and CUSTODIAN what 'qhsm group keygen --custodian' printed."},
  };
}

}  // namespace qhsm::cli
