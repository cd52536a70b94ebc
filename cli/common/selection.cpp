#include "common/selection.hpp"

#include <fmt/core.h>

#include "base/files.hpp"

namespace qhsm::cli {
namespace {

constexpr std::size_t kMostChoices = 5;

struct Sought {
  const char* noun;
  const char* group;  // Of commands.
  const char* named_by;
  decltype(&visit_items) visit;
};
constexpr Sought kKey{"key", "key", "its URI", visit_keys};
constexpr Sought kCertificate{"certificate", "cert", "its URI and --serial", visit_items};

Item only(const Selection& selection, const Sought& sought) {
  std::vector<Item> first;
  std::size_t count = 0;
  const std::size_t damaged =
      sought.visit(selection.token, selection.wanted, [&](const Item& item) {
        if (++count <= kMostChoices) first.push_back(item);
      });
  if (count == 1) return first.front();
  const store::Header header = selection.token.store().header();
  if (count == 0) {
    require_undamaged(selection.token, damaged);
    throw std::runtime_error(fmt::format("there is no {} {}; 'qhsm {} list' shows those of a token",
                                         sought.noun, uri_of(header, selection.wanted),
                                         sought.group));
  }
  std::string why =
      fmt::format("{} {}s match; name one by {}:", count, sought.noun, sought.named_by);
  for (const Item& item : first) why += " " + uri_of(header, item.attributes());
  throw std::runtime_error(why);
}

Item only_public(const Arguments& given, const Selection& selection, const Sought& sought) {
  bool needs_login = true;
  if (!is_supplied(given, kUserPin)) {
    sought.visit(selection.token, selection.wanted, [&](const Item&) { needs_login = false; });
  }
  if (needs_login) log_in(given, selection.token);
  return only(selection, sought);
}

}  // namespace

Parameter token_option() { return option("--token", "TOKEN", "The token's label or URI"); }

std::vector<Parameter> with_selection(const std::string& name, std::vector<Parameter> own) {
  own.insert(own.begin(), argument(name, "Its label or URI"));
  own.insert(own.end(), {token_option(), option("--id", "HEX", "Its ID, if several have the label"),
                         secret_option(kUserPin)});
  return own;
}

Selection selection_of(const Arguments& given, const std::string& name) {
  const std::string& text = given.text(name);
  Uri uri =
      parse_uri(text).value_or(Uri{.object = {Attribute::of_bytes(CKA_LABEL, bytes_of(text))}});
  if (given.has("--id")) {
    const Attribute id = Attribute::of_bytes(CKA_ID, given.hex("--id"));
    if (uri.object.has(CKA_ID) && !uri.object.matches({id})) {
      throw UsageError("the URI and --id name different IDs");
    }
    uri.object.set(id);
  }
  Token& token = given.has("--token") ? find_token(given.text("--token")) : find_token(uri);
  if (uri.names_token() && &find_token(uri) != &token) {
    throw UsageError("the URI and --token name different tokens");
  }
  return {token, std::move(uri.object)};
}

StoredKey one_key(const Selection& selection) {
  return with_companions(selection.token, only(selection, kKey));
}

Item one_certificate(const Selection& selection) { return only(selection, kCertificate); }

PublicKey public_key_to_show(const Arguments& given, const Selection& selection) {
  return StoredKey{only_public(given, selection, kKey)}.public_key();
}

Item certificate_to_show(const Arguments& given, const Selection& selection) {
  return only_public(given, selection, kCertificate);
}

SelectedKey open_key(const Arguments& given) {
  const Selection selection = selection_of(given, "KEY");
  log_in(given, selection.token);
  return {selection.token, one_key(selection)};
}

Parameter out_option() {
  return option("--out", "FILE", "A new file to write, in place of standard output");
}

std::string out_path(const Arguments& given) {
  std::string path = given.has("--out") ? given.text("--out") : "-";
  require_absent(path);
  return path;
}

void require_undamaged(Token& token, std::size_t damaged) {
  if (damaged == 0) return;
  throw std::runtime_error(
      fmt::format("token '{}' has objects that cannot be read ({}); run 'qhsm token check'",
                  label_of(token), damaged));
}

}  // namespace qhsm::cli
