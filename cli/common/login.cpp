#include "common/login.hpp"

#include <fmt/core.h>

namespace qhsm::cli {
namespace {

std::string refusal(const Error& error, const store::Header& token, Role role) {
  const bool is_user = role == Role::user;
  if (error.rv() == CKR_USER_PIN_NOT_INITIALIZED && is_user) {
    return "it has no user PIN yet; set one with 'qhsm token reset-pin'";
  }
  if (is_user && token.user_locked()) {
    return "the user PIN is locked after too many wrong tries; no key is lost, and the SO can set "
           "a new one with 'qhsm token reset-pin'";
  }
  if (error.rv() != CKR_PIN_INCORRECT) return error.what();
  std::string wrong = fmt::format("the {} is wrong", source_of(role).what);
  if (!is_user || token.settings.pin_try_limit == 0 || token.wrong_tries == 0) return wrong;
  return fmt::format("{} (tries left: {})", wrong,
                     token.settings.pin_try_limit - token.wrong_tries);
}

}  // namespace

const SecretSource& source_of(Role role) {
  return role == Role::user ? kUserPin : role == Role::so ? kSoPin : kRecoveryKey;
}

void try_pin(Token& token, Role role, const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    throw Error(error.rv(), fmt::format("token '{}': {}", label_of(token),
                                        refusal(error, token.store().header(), role)));
  }
}

void log_in(const Arguments& given, Token& token, Role role) {
  log_in(given, token, role, source_of(role));
}

void log_in(const Arguments& given, Token& token, Role role, const SecretSource& source) {
  const SecretBytes pin = read_secret(given, source, "token '" + label_of(token) + "'");
  try_pin(token, role, [&] { token.login(role, pin.expose()); });
}

std::vector<Parameter> with_any_login(std::vector<Parameter> own) {
  own.insert(own.end(), {secret_option(kUserPin), flag("--so", "Log in as the security officer"),
                         secret_option(kSoPin), secret_option(kRecoveryKey)});
  return own;
}

Role chosen_role(const Arguments& given, const store::Header& token) {
  if (given.has(kRecoveryKey.option)) return Role::recovery;
  if (given.has("--so")) return Role::so;
  if (given.has(kUserPin.option)) return Role::user;
  if (given.has(kSoPin.option)) return Role::so;
  if (token.has_user && is_supplied(given, kUserPin)) return Role::user;
  if (is_supplied(given, kSoPin)) return Role::so;
  if (token.has_recovery && is_supplied(given, kRecoveryKey)) return Role::recovery;
  return token.has_user ? Role::user : Role::so;
}

void log_in_as_any(const Arguments& given, Token& token) {
  log_in(given, token, chosen_role(given, token.store().header()));
}

void log_in_as_officer(const Arguments& given, Token& token) {
  const bool recovers = !given.has(kSoPin.option) &&
                        (given.has(kRecoveryKey.option) ||
                         (is_supplied(given, kRecoveryKey) && !is_supplied(given, kSoPin)));
  log_in(given, token, recovers ? Role::recovery : Role::so);
}

}  // namespace qhsm::cli
