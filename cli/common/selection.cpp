#include "common/selection.hpp"

#include <fmt/core.h>

#include "base/files.hpp"

namespace qhsm::cli {
namespace {

constexpr std::size_t kMostChoices = 5;

Item only(const Selection& selection, std::vector<Item> items, std::size_t damaged,
          const char* noun, const char* group) {
  if (items.size() == 1) return std::move(items.front());
  const store::Header header = selection.token.store().header();
  if (items.empty()) {
    require_undamaged(selection.token, damaged);
    throw std::runtime_error(fmt::format("there is no {} {}; 'qhsm {} list' shows those of a token",
                                         noun, uri_of(header, selection.wanted), group));
  }
  std::string why = fmt::format("{} {}s match; name one by its URI{}:", items.size(), noun,
                                items.front().is(CKO_CERTIFICATE) ? " and --serial" : "");
  for (const Item& item : std::span(items).first(std::min(items.size(), kMostChoices))) {
    why += " " + uri_of(header, item.attributes());
  }
  throw std::runtime_error(why);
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
  Matches found = find_keys(selection.token, selection.wanted);
  return with_companions(selection.token,
                         only(selection, std::move(found.items), found.damaged, "key", "key"));
}

Item one_certificate(const Selection& selection) {
  Matches found = find_items(selection.token, selection.wanted);
  return only(selection, std::move(found.items), found.damaged, "certificate", "cert");
}

SelectedKey open_key(const Arguments& given) {
  const Selection selection = selection_of(given, "KEY");
  log_in(given, selection.token);
  return {selection.token, one_key(selection)};
}

void log_in_if_useful(const Arguments& given, const Selection& selection) {
  if (is_supplied(given, kUserPin) || find_objects(selection.token, selection.wanted).empty()) {
    log_in(given, selection.token);
  }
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
