// Checking, salvaging, backing up and restoring a token.
#include <fmt/core.h>

#include <ctime>

#include "base/files.hpp"
#include "commands/commands.hpp"
#include "common/new_token.hpp"
#include "registry.hpp"

namespace qhsm::cli {
namespace {

Record describe(const store::CheckReport& report) {
  List damage;
  for (const store::Damage& item : report.damage) {
    const bool is_known = item.record != store::kUnknownRecord;
    damage.emplace_back(Record{{"record", is_known ? Value(std::to_string(item.record)) : Value()},
                               {"problem", item.what}});
  }
  return {{"intact_objects", report.intact_records}, {"damage", std::move(damage)}};
}

void check(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  if (!given.has("--no-login")) log_in_as_any(given, token);
  const store::CheckReport report = [&] {
    const Progress progress("Checking");
    return token.store().check();
  }();
  print_record(given, describe(report));
  if (!report.damage.empty()) {
    throw std::runtime_error(
        "the token is damaged; restore a backup, or keep what is intact with 'qhsm token salvage'");
  }
}

void salvage(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  log_in_as_any(given, token);
  const store::CheckReport found = token.store().check();
  if (found.damage.empty()) {
    print_record(given, describe(found));
    return remark("The token is not damaged, and was left as it is.");
  }
  confirm(given, fmt::format("Rebuild token '{}' from its {} intact objects", label_of(token),
                             found.intact_records));
  const std::string kept =
      fmt::format("{}.damaged-{}", token.store().path().string(), std::time(nullptr));
  Record record = describe(token.store().salvage(kept));
  record.push_back({"damaged_file", kept});
  print_record(given, record);
}

void backup(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const std::string& file = given.text("FILE");
  if (file == "-") throw UsageError("a backup is written to a file, not to standard output");
  require_absent(file);
  log_in_as_any(given, token);
  {
    const Progress progress("Backing up");
    token.store().backup(file);
  }
  say(fmt::format("Backed up token '{}' to {}; it opens with the PINs of today.", label_of(token),
                  file));
  if (token.backend()->unlock_guard() != nullptr) {
    remark("Without this machine's TPM and boot state, only the recovery key restores it.");
  }
}

CK_SLOT_ID slot_for(const store::Header& backup) {
  const TokenDirectory::Listing listing = token_directory().scan();
  for (const auto& [slot, token] : listing.tokens) {
    const store::Header present = token->store().header();
    if (present.label != backup.label && present.serial != backup.serial) continue;
    throw std::runtime_error(fmt::format(
        "token '{}' has the backup's {}, and a restore replaces nothing; {} it first, or restore "
        "under another QHSM_HOME",
        present.label, present.serial == backup.serial ? "serial number" : "label",
        present.serial == backup.serial ? "delete" : "rename"));
  }
  const auto slot = static_cast<CK_SLOT_ID>(backup.slot_id);
  const bool is_taken = listing.tokens.contains(slot) ||
                        std::filesystem::exists(token_directory().home() / std::to_string(slot));
  return is_taken ? listing.free_slot : slot;
}

void restore(const Arguments& given) {
  const std::string& file = given.text("FILE");
  if (file == "-") throw UsageError("a backup is read from a file, not from standard input");
  const store::Header header = store::Store::backup_header(file);
  const std::optional<gid_t> group = shared_group(given);
  const CK_SLOT_ID slot = slot_for(header);
  const Role role = chosen_role(given, header);
  const SecretBytes pin =
      read_secret(given, source_of(role), "the backup of '" + header.label + "'");
  const std::unique_ptr<Backend> backend =
      role == Role::recovery
          ? nullptr
          : backend_named(registered_backends(), header.backend).load(header.backend_settings);
  token_directory().place(slot, group, [&](const std::filesystem::path& path) {
    const Progress progress("Restoring");
    UnlockGuard* guard = backend ? backend->unlock_guard() : nullptr;
    try {
      store::Store::restore(file, path, {role, pin.expose(), guard}, group);
    } catch (const Error& error) {
      if (guard == nullptr) throw;
      throw Error(error.rv(), fmt::format("{}; without its TPM, restore it with {}", error.what(),
                                          kRecoveryKey.option));
    }
  });
  print_record(given, describe_created({.slot = slot}));
  if (slot != header.slot_id) {
    remark(fmt::format("Its slot ID was {}, which is in use here.", header.slot_id));
  }
  if (role == Role::recovery && header.backend == "tpm") {
    remark("If the TPM or the boot state has changed, run 'qhsm token reseal' next.");
  }
}

}  // namespace

Commands safekeeping_commands() {
  return {
      {"token check", "Read and verify everything in a token",
       with_any_login({token_argument(), json_flag(),
                       flag("--no-login", "Check only the file and its public objects")}),
       check},
      {"token salvage", "Rebuild a damaged token from what is intact",
       with_any_login({token_argument(), yes_flag(), json_flag()}), salvage,
       "The damaged file is kept beside the new one."},
      {"token backup", "Write an encrypted copy of a token, which may be in use",
       with_any_login({token_argument(), argument("FILE", "A new file")}), backup,
       "Keys that nodes hold are not in it: see 'qhsm group backup'."},
      {"token restore", "Bring a token back from a backup",
       with_any_login({argument("FILE", "The backup"), share_option(), json_flag()}), restore,
       "It keeps its label, serial number and PINs, and its slot ID if that is free."},
  };
}

}  // namespace qhsm::cli
