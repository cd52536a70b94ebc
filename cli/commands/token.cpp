// Making, showing and changing tokens.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "commands/commands.hpp"
#include "common/new_token.hpp"

namespace qhsm::cli {
namespace {

void init(const Arguments& given) {
  NewToken wanted = new_token_from(given);
  wanted.label = given.text("LABEL");
  require_free_label(wanted.label);
  const std::string owner = "the new token '" + wanted.label + "'";
  const SecretBytes so_pin = read_new_secret(given, kSoPin, owner);
  check_new_pin(so_pin.expose());
  const SecretBytes user_pin = read_new_secret(given, kUserPin, owner);
  wanted.so_pin = so_pin.expose();
  wanted.user_pin = user_pin.expose();
  const CreatedToken created = [&] {
    const Progress progress("Making the token");
    try {
      return token_directory().create(wanted);
    } catch (const Error& error) {
      // A backend judges its own options.
      if (error.rv() == CKR_ARGUMENTS_BAD) throw UsageError(error.what());
      throw;
    }
  }();
  print_record(given, describe_created(created));
  if (!created.recovery_key.empty()) remark_on_recovery_key();
}

const char* state_of(Token& token, const store::Header& header) {
  if (!header.has_user) return "no user PIN";
  if (header.user_locked()) return "locked";
  return token.store().read_only() ? "read-only" : "ready";
}

Record summary_of(Token& token) {
  const store::Header header = token.store().header();
  return {{"label", header.label},
          {"slot", slot_of(token)},
          {"backend", header.backend},
          {"state", state_of(token, header)},
          {"uri", uri_of(header)}};
}

void list(const Arguments& given) {
  const TokenDirectory::Listing listing = token_directory().scan();
  std::vector<Record> rows;
  rows.reserve(listing.tokens.size());
  for (const auto& [slot, token] : listing.tokens) rows.push_back(summary_of(*token));
  print_table(given, rows,
              fmt::format("No tokens in {}. Make one with 'qhsm token init LABEL'.",
                          token_directory().home().string()));
  for (const std::string& problem : listing.problems) remark(problem);
  if (!listing.problems.empty()) {
    throw std::runtime_error("some tokens cannot be opened; run 'qhsm doctor'");
  }
}

Value group_of(Token& token) {
  struct stat status{};
  const bool is_shared =
      stat(token.store().path().c_str(), &status) == 0 && (status.st_mode & S_IRGRP) != 0;
  return is_shared ? Value(name_of_group(status.st_gid)) : Value();
}

void info(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const store::Header header = token.store().header();
  Record record = summary_of(token);
  record.insert(record.end(),
                {{"serial", header.serial},
                 {"file", token.store().path().string()},
                 {"shared_with", group_of(token)},
                 {"wrong_tries", header.wrong_tries},
                 {"has_recovery_key", header.has_recovery},
                 {"master_key_generation", header.generation},
                 {"master_key_made", utc_time(static_cast<std::int64_t>(header.key_made_at))}});
  std::ranges::move(describe_settings(header.settings), std::back_inserter(record));
  add_facts(record, token.backend()->facts());
  print_record(given, record);
}

void rotate(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  log_in_as_any(given, token);
  {
    const Progress progress("Encrypting everything anew");
    token.store().rotate();
  }
  say(fmt::format("Token '{}' has a new master key, generation {}.", label_of(token),
                  token.store().header().generation));
}

void rename(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const std::string& label = given.text("NEW");
  require_free_label(label);
  log_in_as_any(given, token);
  token.store().set_label(label);
  say(fmt::format("The token is now {}; change the applications that name it.",
                  uri_of(token.store().header())));
}

void set(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const std::vector<Parameter> options = with_settings({});
  if (std::ranges::none_of(options, [&](const Parameter& one) { return given.has(one.name); })) {
    throw UsageError("name a setting to change; 'qhsm token info' shows them");
  }
  changed_settings(given, {});  // Wrong usage shows before the prompt.
  log_in(given, token, Role::so);
  const store::Settings before = token.store().header().settings;
  const store::Settings after = changed_settings(given, before);
  token.store().set_settings(after);
  print_record(given, describe_settings(after));
  if (after.pin_cost != before.pin_cost) {
    remark("Each PIN takes the new cost when it is next set, as by 'qhsm token change-pin'.");
  }
}

void share(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const gid_t group = group_named(given.text("GROUP"));
  TokenDirectory::share(token, group);
  say(fmt::format("Group {} may now use token '{}'.", name_of_group(group), label_of(token)));
}

void unshare(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  TokenDirectory::share(token, std::nullopt);
  say(fmt::format("Only its owner may now use token '{}'.", label_of(token)));
}

void remove(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const std::string label = label_of(token);
  confirm(given, fmt::format("Delete token '{}' and every key in it, for good", label));
  TokenDirectory::destroy(token);
  say(fmt::format("Deleted token '{}'.", label));
}

}  // namespace

Commands token_commands() {
  return {
      {"token", "Make and manage tokens"},
      {"token init", "Make a token",
       with_new_token_options({argument("LABEL", "Its name, of up to 32 bytes"), json_flag()}),
       init,
       "The user PIN is the one that applications log in with. The security officer's (SO) PIN\n"
       "resets it. The backend cannot be changed later."},
      {"token list", "List the tokens", {json_flag()}, list},
      {"token info", "Show a token's state and settings", {token_argument(), json_flag()}, info},
      {"token rename", "Change a token's label",
       with_any_login({token_argument(), argument("NEW", "Its new label")}), rename},
      {"token set", "Change a token's settings",
       with_settings({token_argument(), secret_option(kSoPin), json_flag()}), set},
      {"token share",
       "Let a Unix group use a token",
       {token_argument(), argument("GROUP", "The group's name or number")},
       share},
      {"token unshare", "Make a token its owner's alone", {token_argument()}, unshare},
      {"token rotate", "Encrypt a token under a new master key", with_any_login({token_argument()}),
       rotate},
      {"token delete",
       "Delete a token and every key in it",
       {token_argument(), yes_flag()},
       remove,
       "This needs no PIN, and so does not reach keys that nodes hold: to retire those, run\n"
       "'qhsm key delete' first."},
  };
}

}  // namespace qhsm::cli
