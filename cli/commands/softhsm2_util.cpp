// The options and output of SoftHSM's tool, for scripts that were written for it.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "admin/new_certificates.hpp"
#include "admin/new_keys.hpp"
#include "base/files.hpp"
#include "commands/commands.hpp"
#include "common/login.hpp"
#include "framework/output.hpp"

namespace qhsm::cli {
namespace {

// The PINs that scripts put on the command line, by option.
using Pins = std::map<std::string, SecretBytes, std::less<>>;

// SoftHSM's tool takes any start of an option that fits no other, and scripts say "--show-slot".
const Parameter* option_meant(const std::vector<Parameter>& options, std::string_view start) {
  const auto fits = [&](const Parameter& option) { return option.name.starts_with(start); };
  auto found = std::ranges::find(options, start, &Parameter::name);
  if (found == options.end() && std::ranges::count_if(options, fits) == 1) {
    found = std::ranges::find_if(options, fits);
  }
  return found == options.end() ? nullptr : &*found;
}

// The command line for the parser: options are spelt out, and PINs are moved to `pins` and
// overwritten where `ps` reads them.
std::vector<std::string> plain_words(std::span<char*> words, const std::vector<Parameter>& options,
                                     Pins& pins) {
  std::vector<std::string> plain{words.front()};
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::size_t equals = word.find('=');
    const Parameter* option = option_meant(options, word.substr(0, equals));
    plain.emplace_back(option != nullptr ? option->name : word);
    if (option == nullptr || option->value_name.empty()) continue;
    if (equals == word.npos && i + 1 == words.size()) break;
    char* value = equals == word.npos ? words[++i] : words[i] + equals + 1;
    if (option->value_name == "PIN") {
      pins[option->name] = SecretBytes(bytes_of(value));
      std::memset(value, 'x', std::strlen(value));
    }
    plain.emplace_back(value);
  }
  return plain;
}

struct Call {
  const Arguments& given;
  const Pins& pins;

  SecretBytes pin(std::string_view name, const SecretSource& source, bool is_new = false) const {
    const auto found = pins.find(name);
    if (found != pins.end()) return found->second.clone();
    return is_new ? read_new_secret(given, source) : read_secret(given, source);
  }

  Uri token_name() const {
    Uri uri;
    if (given.has("--token")) uri.token_label = given.text("--token");
    if (given.has("--serial")) uri.serial = given.text("--serial");
    if (given.has("--slot")) uri.slot = given.number("--slot", 0, UINT32_MAX);
    if (!uri.names_token()) throw UsageError("name a token with --slot, --token or --serial");
    return uri;
  }
};

// SoftHSM's free slot is numbered by how many tokens there are, and scripts count on that.
bool names_free_slot(const Call& call) {
  if (call.given.has("--free")) return true;
  const std::optional<CK_SLOT_ID> slot = call.token_name().slot;
  const TokenDirectory::Listing listing = token_directory().scan();
  return slot && !listing.tokens.contains(*slot) &&
         (slot == listing.free_slot || slot == listing.tokens.size());
}

void init_token(const Call& call) {
  const std::string& label = call.given.text("--label");
  check_token_label(label);
  Token* used = names_free_slot(call) ? nullptr : &find_token(call.token_name());
  // SoftHSM moves a new token to a random slot, so that "--slot 0" never meets a used one twice.
  if (used != nullptr && !call.given.has("--token") && !call.given.has("--serial") &&
      slot_of(*used) < token_directory().scan().tokens.size()) {
    throw std::runtime_error(fmt::format(
        "slot {} holds token '{}'; use --free for a new token, or --token to erase this one",
        slot_of(*used), label_of(*used)));
  }
  const SecretBytes so_pin = call.pin("--so-pin", kSoPin, used == nullptr);
  const SecretBytes user_pin = call.pin("--pin", kUserPin, true);
  check_new_pin(user_pin.expose());
  if (used == nullptr) {
    const CreatedToken created = token_directory().create(
        {.label = label, .so_pin = so_pin.expose(), .user_pin = user_pin.expose()});
    if (call.given.has("--free")) {
      say(fmt::format("Slot {} has a free/uninitialized token.", created.slot));
    }
    return say(
        fmt::format("The token has been initialized and is reassigned to slot {}", created.slot));
  }
  used->reinitialise(so_pin.expose(), label);
  used->login(Role::so, so_pin.expose());
  used->set_pin(Role::user, user_pin.expose());
  say(fmt::format("The token has been initialized on slot {}", slot_of(*used)));
}

void show_slot(CK_SLOT_ID slot, const store::Header& token, bool is_initialised) {
  const auto field = [](std::size_t indent, std::string_view name, std::string_view value) {
    say(fmt::format("{:{}}{:<18}{}", "", indent, name, value));
  };
  say(fmt::format("Slot {}", slot));
  say("    Slot info:");
  field(8, "Description:", fmt::format("QuorumHSM slot ID {:#x}", slot));
  field(8, "Manufacturer ID:", "QuorumHSM");
  field(8, "Token present:", "yes");
  say("    Token info:");
  field(8, "Manufacturer ID:", "QuorumHSM");
  field(8, "Serial number:", token.serial);
  field(8, "Initialized:", is_initialised ? "yes" : "no");
  field(8, "User PIN init.:", token.has_user ? "yes" : "no");
  field(8, "Label:", fmt::format("{:<32}", token.label));
}

void show_slots() {
  const TokenDirectory::Listing listing = token_directory().scan();
  say("Available slots:");
  for (const auto& [slot, token] : listing.tokens) show_slot(slot, token->store().header(), true);
  show_slot(listing.free_slot, {}, false);
  for (const std::string& problem : listing.problems) remark(problem);
}

void import(const Call& call) {
  const Arguments& given = call.given;
  const NewKey wanted{.label = given.text("--label"),
                      .id = given.hex("--id"),
                      .with_public_key = !given.has("--no-public-key"),
                      .may_repeat_name = true};
  const std::string type = given.has("--aes") ? "aes" : given.text("--import-type");
  const std::string& path = given.text("--import");
  const SecretBytes content = read_file(path, kLargestKeyFile);
  Token& token = find_token(call.token_name());
  const SecretBytes pin = call.pin("--pin", kUserPin);
  try_pin(token, Role::user, [&] { token.login(Role::user, pin.expose()); });
  Attributes name{Attribute::of_bytes(CKA_ID, *wanted.id)};
  if (type != "cert" && !given.has("--force")) require_unused_name(token, name);
  if (type == "aes") {
    import_secret_key(token, wanted, key_kind("aes"), content);
    return say("The key has been imported.");
  }
  const KeyFile file =
      parse_key_file(content.expose(), path, [&] { return call.pin("--file-pin", kPassphrase); });
  if (type == "cert" ? file.certificates.empty() : !file.has_key()) {
    throw std::runtime_error(path + (type == "cert" ? " holds no certificate" : " holds no key"));
  }
  if (type == "cert") {
    import_certificates(token, file.certificates,
                        name.set_bytes(CKA_LABEL, bytes_of(wanted.label)));
    return say("The certificate has been imported.");
  }
  import_key(token, wanted, file);
  say("The key pair has been imported.");
}

void delete_token(const Call& call) {
  Token& token = find_token(call.token_name());
  const std::string folder = token.store().path().parent_path();
  TokenDirectory::destroy(token);
  say(fmt::format("The token ({}) has been deleted.", folder));
}

void run(const Call& call) {
  constexpr const char* kActions[] = {"--init-token", "--show-slots", "--import", "--delete-token"};
  if (std::ranges::count_if(kActions, [&](const char* name) { return call.given.has(name); }) !=
      1) {
    throw UsageError("give one of --init-token, --show-slots, --import and --delete-token");
  }
  if (call.given.has("--init-token")) init_token(call);
  if (call.given.has("--show-slots")) show_slots();
  if (call.given.has("--import")) import(call);
  if (call.given.has("--delete-token")) delete_token(call);
}

}  // namespace

int softhsm2_util(int argc, char** argv) {
  const std::vector<Parameter> options{
      flag("--init-token", "Make a token, or erase one"),
      flag("--show-slots", "List the tokens and the free slot"),
      option("--import", "FILE", "Import a key or certificate"),
      flag("--delete-token", "Delete a token, without asking"),
      flag("--free", "Use the free slot"),
      option("--slot", "NUMBER", "Use the token in this slot"),
      option("--token", "LABEL", "Use the token with this label"),
      option("--serial", "SERIAL", "Use the token with this serial number"),
      option("--label", "LABEL", "The name of the new token or key"),
      option("--id", "HEX", "The new key's ID"),
      option("--pin", "PIN", "The user PIN; else QHSM_PIN, else a prompt"),
      option("--so-pin", "PIN", "The SO PIN; else QHSM_SO_PIN, else a prompt"),
      option("--file-pin", "PIN", "The file's passphrase; else QHSM_PASSPHRASE, else a prompt"),
      option("--import-type", "TYPE", "What to import")
          .one_of({"keypair", "aes", "cert"})
          .or_else("keypair"),
      flag("--aes", "The file is a raw AES key"),
      flag("--no-public-key", "Store no public key beside the private one"),
      flag("--force", "Allow an ID that a key has already"),
      option("--module", "FILE", "Ignored")};
  Pins pins;
  const std::vector<std::string> words =
      plain_words({argv, static_cast<std::size_t>(argc)}, options, pins);
  return run_command(
      {"qhsm-softhsm2-util", "Manage QuorumHSM tokens with the options of softhsm2-util", options,
       [&](const Arguments& given) { run({given, pins}); }},
      words);
}

}  // namespace qhsm::cli
