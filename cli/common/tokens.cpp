#include "common/tokens.hpp"

#include <fmt/core.h>
#include <grp.h>

#include <charconv>

#include "registry.hpp"

namespace qhsm::cli {
namespace {

bool matches(const Uri& uri, CK_SLOT_ID slot, const store::Profile& token) {
  return uri.token_label.value_or(token.label) == token.label &&
         uri.serial.value_or(token.serial) == token.serial && uri.slot.value_or(slot) == slot;
}

std::string no_such_token(const Uri& uri, const TokenDirectory::Listing& listing) {
  const bool by_label_alone = uri.token_label && !uri.serial && !uri.slot;
  std::string why = fmt::format("there is no token {} in {}",
                                by_label_alone ? "'" + *uri.token_label + "'" : "with that URI",
                                token_directory().home().string());
  const char* separator = "; the tokens are ";
  for (const auto& [slot, token] : listing.tokens) {
    why += std::exchange(separator, ", ") + label_of(*token);
  }
  for (const std::string& problem : listing.problems) why += "; " + problem;
  if (listing.tokens.empty() && listing.problems.empty()) {
    why += "; make one with 'qhsm token init', or set QHSM_HOME";
  }
  return why;
}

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

TokenDirectory& token_directory() {
  static TokenDirectory directory(registered_backends());
  return directory;
}

std::vector<std::string> token_labels() {
  std::vector<std::string> labels;
  for (const auto& [slot, token] : token_directory().scan().tokens) {
    labels.push_back(label_of(*token));
  }
  return labels;
}

Parameter token_argument() { return argument("TOKEN", "The token's label or URI"); }

Token& find_token(const std::string& name) {
  return find_token(parse_uri(name).value_or(Uri{.token_label = name}));
}

Token& find_token(const Uri& uri) {
  if (!uri.names_token()) throw UsageError("name the token, with --token or in the URI");
  const TokenDirectory::Listing listing = token_directory().scan();
  std::vector<Token*> found;
  std::string choices;
  for (const auto& [slot, token] : listing.tokens) {
    if (!matches(uri, slot, token->store().header())) continue;
    found.push_back(token.get());
    choices += fmt::format(" pkcs11:slot-id={}", slot);
  }
  if (found.empty()) throw std::runtime_error(no_such_token(uri, listing));
  if (found.size() > 1) throw std::runtime_error("several tokens match; name one of" + choices);
  return *found.front();
}

CK_SLOT_ID slot_of(Token& token) {
  return std::stoul(token.store().path().parent_path().filename());
}

std::string label_of(Token& token) { return token.store().header().label; }

void require_free_label(const std::string& label) {
  check_token_label(label);
  for (const std::string& taken : token_labels()) {
    if (taken == label) throw std::runtime_error("there is already a token '" + label + "'");
  }
}

gid_t group_named(const std::string& name) {
  if (const group* entry = getgrnam(name.c_str())) return entry->gr_gid;
  gid_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  if (std::to_string(number) == name) return number;
  throw std::runtime_error("there is no Unix group '" + name + "'");
}

std::string name_of_group(gid_t number) {
  const group* entry = getgrgid(number);
  return entry != nullptr ? entry->gr_name : std::to_string(number);
}

const SecretSource& source_of(Role role) {
  return role == Role::user ? kUserPin : role == Role::so ? kSoPin : kRecoveryKey;
}

void log_in(const Arguments& given, Token& token, Role role) {
  log_in(given, token, role, source_of(role));
}

void log_in(const Arguments& given, Token& token, Role role, const SecretSource& source) {
  const std::string name = "token '" + label_of(token) + "'";
  const SecretBytes pin = read_secret(given, source, name);
  try {
    token.login(role, pin.expose());
  } catch (const Error& error) {
    throw Error(error.rv(), fmt::format("cannot log in to {}: {}", name,
                                        refusal(error, token.store().header(), role)));
  }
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

}  // namespace qhsm::cli
