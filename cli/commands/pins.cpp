// A token's PINs and recovery key.
#include <fmt/core.h>

#include "commands/commands.hpp"
#include "common/new_token.hpp"

namespace qhsm::cli {
namespace {

SecretBytes new_pin(const Arguments& given, Token& token) {
  SecretBytes pin = read_new_secret(given, kNewPin, "token '" + label_of(token) + "'");
  check_new_pin(pin.expose());
  return pin;
}

void change_pin(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const Role role = given.has("--so") || given.has(kSoPin.option) ? Role::so : Role::user;
  const SecretBytes old_pin =
      read_secret(given, source_of(role), "token '" + label_of(token) + "'");
  const SecretBytes pin = new_pin(given, token);
  try_pin(token, role, [&] { token.change_pin(role, old_pin.expose(), pin.expose()); });
  say(fmt::format("Changed the {} of token '{}'.", source_of(role).what, label_of(token)));
}

void reset_pin(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  const Role role = given.has("--so") ? Role::so : Role::user;
  if (role == Role::so && !token.store().header().has_recovery) {
    throw std::runtime_error(
        "only a recovery key resets the SO PIN, and this token has none; with the user PIN, "
        "'qhsm key move' takes its keys to a new token");
  }
  if (role == Role::so) {
    log_in(given, token, Role::recovery);
  } else {
    log_in_as_officer(given, token);
  }
  token.set_pin(role, new_pin(given, token).expose());
  say(fmt::format("Set the {} of token '{}'.", source_of(role).what, label_of(token)));
}

void recovery_key(const Arguments& given) {
  Token& token = find_token(given.text("TOKEN"));
  if (token.store().header().has_recovery) {
    confirm(given, fmt::format("Replace the recovery key of token '{}'", label_of(token)));
  }
  log_in_as_officer(given, token);
  const SecretBytes key = token.store().replace_recovery_key();
  print_record(given, {{"recovery_key", text_of(key.expose())}});
  remark_on_recovery_key();
}

}  // namespace

Commands pin_commands() {
  return {
      {"token change-pin",
       "Change a PIN that you know",
       {token_argument(), flag("--so", "Change the SO PIN, not the user PIN"),
        secret_option(kUserPin), secret_option(kSoPin), secret_option(kNewPin)},
       change_pin,
       "Programs that are logged in with the old PIN are logged out."},
      {"token reset-pin",
       "Replace a PIN that is locked or lost",
       {token_argument(), flag("--so", "Reset the SO PIN, with the recovery key"),
        secret_option(kSoPin), secret_option(kRecoveryKey), secret_option(kNewPin)},
       reset_pin,
       "The SO PIN or the recovery key resets the user PIN. No key is lost."},
      {"token recovery-key",
       "Make a new recovery key, which ends the old one",
       {token_argument(), secret_option(kSoPin), secret_option(kRecoveryKey), yes_flag(),
        json_flag()},
       recovery_key},
  };
}

}  // namespace qhsm::cli
