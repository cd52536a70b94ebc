#include "group/signing.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"
#include "group/commands.hpp"
#include "group/values.hpp"
#include "threshold/client/backup.hpp"
#include "threshold/client/files.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::cli {
namespace {

namespace fs = std::filesystem;

constexpr wire::Millis kHour = 3'600'000;
// An order that is sent at once need only outlast its ceremony.
constexpr wire::Millis kOrderLife = client::kOrderTime.count() * kHour;

bool is_order(const client::Proposal& proposal, wire::Action action) {
  return proposal.order() && proposal.order()->action == action;
}

void back_up(client::Administration& group, const wire::Order& order, const fs::path& folder) {
  if (fs::exists(folder) && !fs::is_empty(folder)) {
    throw std::runtime_error(folder.string() + " is not empty; give each backup its own folder");
  }
  fs::create_directories(folder);
  const std::vector<wire::BackupFile> backups = client::take_backups(group.client(), order);
  const client::HistoryPtr history = group.history();
  write_file(folder / "group.toml", bytes_of(wire::format_group(history->files_after(0))),
             Readers::everyone);
  for (const wire::BackupFile& backup : backups) {
    const unsigned number = *history->membership()->number_of(backup.node);
    write_file(folder / fmt::format("node{}.backup", number), wire::format_backup(backup),
               Readers::owner);
  }
  say(fmt::format("Backed up {} keys from {} of {} nodes to {}.", backups[0].keys, backups.size(),
                  history->membership()->n(), folder.string()));
}

void deliver(const Arguments& given, client::Administration& group,
             const client::Proposal& proposal) {
  const bool backs_up = is_order(proposal, wire::Action::backup);
  if (backs_up && !given.has("--into")) throw UsageError("a backup needs --into DIR");
  group.publish(proposal);
  if (proposal.has_new_file()) {
    say(fmt::format("Generation {} is in force.", proposal.files().back().generation));
  }
  if (backs_up) return back_up(group, *proposal.order(), given.text("--into"));
  if (!proposal.order()) return;
  group.carry_out(*proposal.order());
  say(fmt::format("The {} is done.", name_of(proposal.order()->action)));
}

client::Proposal up_to_date(client::Administration& group) {
  group.catch_up();
  return client::Proposal(*group.history());
}

void sign(const Arguments& given) {
  const std::string& path = given.text("CHANGE_FILE");
  client::Proposal proposal = client::Proposal::read(path);
  sign_with_given_keys(given, proposal);
  for (const std::string& line : proposal.summary()) say(line);
  confirm(given, "Sign this");
  write_file(path, bytes_of(proposal.format()), Readers::everyone, Existing::replace);
  say_next_steps(proposal, path);
}

void submit(const Arguments& given) {
  const client::Proposal proposal = client::Proposal::read(given.text("CHANGE_FILE"));
  client::Administration group(given.text("FILE"));
  group.catch_up();
  deliver(given, group, proposal);
}

}  // namespace

Parameter admin_key_option() {
  return option("--admin-key", "KEY_FILE", "Sign with this admin's key").repeated();
}

std::vector<Parameter> with_signing(std::vector<Parameter> own) {
  own.insert(own.begin(), group_argument());
  own.push_back(admin_key_option());
  own.push_back(option("--out", "CHANGE_FILE",
                       "Send nothing, but write the change for 'group sign' and 'group submit'"));
  return own;
}

void sign_with_given_keys(const Arguments& given, client::Proposal& proposal) {
  wire::check_group_file(proposal.files().back());
  for (const std::string& path : given.texts("--admin-key")) {
    proposal.sign(client::read_admin_key(path));
  }
}

void say_next_steps(const client::Proposal& proposal, const std::string& path) {
  const bool founds = proposal.has_new_file() && proposal.files().size() == 1;
  say("Next:");
  if (const unsigned missing = proposal.missing_signatures(); missing > 0) {
    say(fmt::format("  {} more of the admins: qhsm group sign {} --admin-key KEY_FILE", missing,
                    path));
  }
  if (founds || proposal.adds_nodes()) {
    say(fmt::format("  each new node: qhsm-node join DIR {}, then qhsm-node serve DIR", path));
  }
  if (is_order(proposal, wire::Action::restore)) {
    say(fmt::format(
        "  each custodian: qhsm group load-backup {} BACKUP_FILE --custodian-key KEY_FILE", path));
  }
  say(founds ? "  anyone: qhsm group status " + path : "  anyone: qhsm group submit FILE " + path);
}

Change::Change(const Arguments& given)
    : given_(given), group_(given.text("FILE")), proposal_(up_to_date(group_)) {
  if (!given.has("--admin-key") && !given.has("--out")) {
    throw UsageError("give --admin-key to sign now, or --out to sign elsewhere");
  }
}

wire::Order& Change::add_order(wire::Action action) {
  return proposal_.add_order(action, given_.has("--out") ? 7 * 24 * kHour : kOrderLife);
}

void Change::finish() {
  sign_with_given_keys(given_, proposal_);
  if (given_.has("--out")) {
    write_file(given_.text("--out"), bytes_of(proposal_.format()), Readers::everyone);
    for (const std::string& line : proposal_.summary()) say(line);
    return say_next_steps(proposal_, given_.text("--out"));
  }
  if (const unsigned missing = proposal_.missing_signatures(); missing > 0) {
    throw std::runtime_error(fmt::format(
        "{} more of the admins must sign: add --out CHANGE_FILE, and pass that on", missing));
  }
  if (proposal_.adds_nodes()) {
    throw UsageError("new nodes must join before they get shares: add --out CHANGE_FILE");
  }
  deliver(given_, group_, proposal_);
}

Commands signing_commands() {
  const Parameter change = argument("CHANGE_FILE", "What --out or 'group init' wrote");
  return {
      {"group sign",
       "Show a change, and add an admin's signature to it",
       {change, admin_key_option().required(), yes_flag()},
       sign,
       "It needs no network. Compare the pin that it shows with the one in 'qhsm group status'.\n"
       "A change expires a week after it was written."},
      {"group submit",
       "Deliver a change that enough admins have signed",
       {group_argument(), change, option("--into", "DIR", "For a backup: where to write it")},
       submit,
       "It needs no key. A reshare or restore that was cut short goes on when it is run again."},
  };
}

}  // namespace qhsm::cli
