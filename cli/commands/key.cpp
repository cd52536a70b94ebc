// Making, showing, changing and removing keys.
#include <fmt/core.h>

#include "admin/move_key.hpp"
#include "admin/new_keys.hpp"
#include "base/files.hpp"
#include "commands/commands.hpp"
#include "common/selection.hpp"
#include "formats/pem.hpp"
#include "formats/secret_key_file.hpp"
#include "framework/output.hpp"

namespace qhsm::cli {
namespace {

constexpr SecretSource kOtherPin{"--to-pin-file", "QHSM_TO_PIN", "other token's user PIN"};

Record describe(const store::Header& token, const Attributes& key) {
  const CK_OBJECT_CLASS object_class = key.required_number(CKA_CLASS);
  const bool is_private = object_class == CKO_PRIVATE_KEY;
  const bool is_public = object_class == CKO_PUBLIC_KEY;
  return {{"label", text_of(key.bytes(CKA_LABEL))},
          {"id", to_hex(key.bytes(CKA_ID))},
          {"class", is_private  ? "private"
                    : is_public ? "public"
                                : "secret"},
          {"type", kind_name(key)},
          {"uses", uses_of(key)},
          {"exportable", is_public || reveals_secrets(key)},
          {"backend", is_private ? token.backend : "store"},
          {"uri", uri_of(token, key)}};
}

void print_key(const Arguments& given, Token& token, const Attributes& key) {
  print_record(given, describe(token.store().header(), key));
}

std::vector<Parameter> with_new_key_options(std::vector<Parameter> own) {
  own.insert(own.end(),
             {token_option().required(), option("--id", "HEX", "Its CKA_ID; by default a new one"),
              option("--use", "USE", "Allow only this use, which may be repeated")
                  .one_of(all_uses())
                  .repeated(),
              flag("--exportable", "Let the key be read back out of the token"),
              secret_option(kUserPin), json_flag()});
  return own;
}

const std::string& new_label(const Arguments& given, const char* parameter) {
  if (given.text(parameter).empty()) throw UsageError("a key's label cannot be empty");
  return given.text(parameter);
}

NewKey new_key_from(const Arguments& given, const char* label) {
  return {.label = new_label(given, label),
          .id = given.has("--id") ? std::optional(given.hex("--id")) : std::nullopt,
          .uses = given.texts("--use"),
          .exportable = given.has("--exportable")};
}

void generate(const Arguments& given) {
  const NewKey wanted = new_key_from(given, "LABEL");
  Token& token = find_token(given.text("--token"));
  log_in(given, token);
  const Attributes key = [&] {
    const Progress progress("Generating the key");
    return generate_new_key(token, wanted, key_kind(given.text("--type")));
  }();
  print_key(given, token, key);
}

Encoding encoding_of(const Arguments& given) {
  if (!given.has("--encoding")) return Encoding::unstated;
  const std::string& name = given.text("--encoding");
  return name == "raw" ? Encoding::raw : name == "hex" ? Encoding::hex : Encoding::base64;
}

void import(const Arguments& given) {
  const NewKey wanted = new_key_from(given, "--label");
  if (given.has("--encoding") && !given.has("--type")) throw UsageError("--encoding needs --type");
  Token& token = find_token(given.text("--token"));
  const std::string& path = given.text("FILE");
  if (given.has("--type")) {
    const SecretBytes value =
        parse_secret_key_file(read_file(path, kLargestKeyFile).expose(), path, encoding_of(given));
    log_in(given, token);
    return print_key(given, token,
                     import_secret_key(token, wanted, key_kind(given.text("--type")), value));
  }
  const KeyFile file = read_key_file(path, [&] { return read_secret(given, kPassphrase, path); });
  if (!file.has_key()) {
    throw std::runtime_error(path + " holds certificates but no key; use 'qhsm cert import'");
  }
  log_in(given, token);
  print_key(given, token, import_key(token, wanted, file));
}

void list(const Arguments& given) {
  Token& token = find_token(given.text("--token"));
  if (!given.has("--no-login")) log_in(given, token);
  const store::Header header = token.store().header();
  std::vector<Record> rows;
  const std::size_t damaged = visit_keys(
      token, {}, [&](const Item& key) { rows.push_back(describe(header, key.attributes())); });
  print_table(given, std::move(rows), "No keys. Make one with 'qhsm key generate'.");
  require_undamaged(token, damaged);
}

void show_public(const Arguments& given) {
  const Selection selection = selection_of(given, "KEY");
  const std::string path = out_path(given);
  const Bytes der = to_spki(public_key_to_show(given, selection));
  write_file(path, to_pem("PUBLIC KEY", der).expose(), Readers::everyone);
}

SecretBytes exported_form(const Arguments& given, const Item& key) {
  if (key.is(CKO_SECRET_KEY)) {
    if (given.has("--unencrypted")) return key.object->material();
    throw UsageError("a secret key is exported as its raw bytes; add --unencrypted");
  }
  const SecretBytes pkcs8 = to_pkcs8(key.object->key.private_part->reveal());
  if (given.has("--unencrypted")) return to_pem("PRIVATE KEY", pkcs8.expose());
  const SecretBytes passphrase = read_new_secret(given, kPassphrase, "the exported key");
  return to_pem("ENCRYPTED PRIVATE KEY", encrypt_pkcs8(pkcs8.expose(), passphrase.expose()));
}

void export_key(const Arguments& given) {
  const std::string path = out_path(given);
  const auto [token, key] = open_key(given);
  const std::string name = describe_object(key.main.attributes());
  if (key.main.is(CKO_PUBLIC_KEY)) {
    throw std::runtime_error("for " + name + " use 'qhsm key public'");
  }
  if (!reveals_secrets(key.main.attributes())) {
    throw std::runtime_error(name +
                             " is not exportable, and that cannot be changed; 'qhsm token backup' "
                             "and 'qhsm key move' still work");
  }
  const SecretBytes content = exported_form(given, key.main);
  if (!token.store().read_only()) record_event(token, "export key", name);
  write_file(path, content.expose(), Readers::owner);
}

void rename(const Arguments& given) {
  const Attributes label{Attribute::of_bytes(CKA_LABEL, bytes_of(new_label(given, "NEW")))};
  const auto [token, key] = open_key(given);
  require_unused_name(token, label);
  set_attributes({token}, key.own_handles(), label);
  record_event(
      token, "rename key",
      fmt::format("{} to '{}'", describe_object(key.main.attributes()), given.text("NEW")));
  print_key(given, token, required_object(token, key.main.handle)->attributes);
}

void move(const Arguments& given) {
  Token& other = find_token(given.text("--to"));
  const auto [token, key] = open_key(given);
  check_move(token, key, other);
  const std::string name = describe_object(key.main.attributes());
  confirm(given, fmt::format("Move {} to token '{}', and delete it from '{}'", name,
                             label_of(other), label_of(token)));
  log_in(given, other, Role::user, kOtherPin);
  print_key(given, other, move_key(token, key, other));
  const std::string event =
      fmt::format("{} from '{}' to '{}'", name, label_of(token), label_of(other));
  for (Token* each : {&token, &other}) record_event(*each, "move key", event);
  remark(fmt::format("Backups of token '{}' still hold the key.", label_of(token)));
}

void remove(const Arguments& given) {
  const auto [token, key] = open_key(given);
  const Handles handles = key.own_handles();
  std::string names;
  for (const CK_OBJECT_HANDLE handle : handles) {
    names +=
        (names.empty() ? "" : ", ") + describe_object(required_object(token, handle)->attributes);
  }
  confirm(given, fmt::format("Delete {} from token '{}', for good", names, label_of(token)));
  destroy_objects({token}, handles);
  record_event(token, "delete key", names);
  say(fmt::format("Deleted {}.", names));
}

}  // namespace

Commands key_commands() {
  return {
      {"key", "Make and manage keys"},
      {"key generate", "Make a key in a token",
       with_new_key_options(
           {argument("LABEL", "Its name"),
            option("--type", "TYPE", "Its type").one_of(kinds_to_generate()).or_else("p256")}),
       generate},
      {"key import", "Put a key from a file into a token",
       with_new_key_options(
           {argument("FILE", "The key, with or without its certificates"),
            option("--label", "LABEL", "Its name").required(),
            option("--type", "TYPE", "The file is a secret key").one_of(secret_kinds()),
            option("--encoding", "NAME", "A secret key's form").one_of({"raw", "hex", "base64"}),
            secret_option(kPassphrase)}),
       import,
       "The file may be PEM or DER (PKCS#8, PKCS#1, SEC 1 or a public key), PKCS#12 or BIND's\n"
       ".private, encrypted or not. It is left as it is: delete it once the token is backed up."},
      {"key list",
       "List a token's keys",
       {token_option().required(), flag("--no-login", "List only what needs no PIN"),
        secret_option(kUserPin), json_flag()},
       list},
      {"key public", "Print a key's public half as PEM", with_selection("KEY", {out_option()}),
       show_public},
      {"key export", "Write out a key that was made exportable",
       with_selection("KEY", {out_option(), flag("--unencrypted", "Use no passphrase"),
                              secret_option(kPassphrase)}),
       export_key, "A private key is written as PKCS#8 PEM, and a secret key as its raw bytes."},
      {"key rename", "Change the label of a key, its public half and its certificates",
       with_selection("KEY", {argument("NEW", "Its new label"), json_flag()}), rename},
      {"key move", "Move a key to a token that protects it as well or better",
       with_selection("KEY", {option("--to", "TOKEN", "The other token").required(),
                              secret_option(kOtherPin), yes_flag(), json_flag()}),
       move, "The original is deleted only after the copy has signed, decrypted or agreed."},
      {"key delete", "Delete a key, its public half and its certificates",
       with_selection("KEY", {yes_flag()}), remove},
  };
}

}  // namespace qhsm::cli
