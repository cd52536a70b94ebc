#include "common/tokens.hpp"

#include <fmt/ranges.h>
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
  if (!listing.tokens.empty()) {
    why += fmt::format("; the tokens are {}", fmt::join(token_labels(), ", "));
  }
  for (const std::string& problem : listing.problems) why += "; " + problem;
  if (listing.tokens.empty() && listing.problems.empty()) {
    why += "; make one with 'qhsm token init', or set QHSM_HOME";
  }
  return why;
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

}  // namespace qhsm::cli
