// Certificates, and requests for them.
#include <fmt/core.h>

#include <algorithm>

#include "admin/new_certificates.hpp"
#include "base/files.hpp"
#include "commands/commands.hpp"
#include "common/selection.hpp"
#include "crypto/der.hpp"
#include "formats/key_file.hpp"
#include "formats/names.hpp"
#include "formats/pem.hpp"
#include "formats/signing.hpp"
#include "framework/output.hpp"
#include "mechanism/mechanisms.hpp"
#include "token/keys.hpp"

namespace qhsm::cli {
namespace {

Signer signer_for(Token& token, const StoredKey& key) {
  if (!key.main.is(CKO_PRIVATE_KEY)) {
    throw std::runtime_error(describe_object(key.main.attributes()) + " cannot sign a certificate");
  }
  return [&](CK_MECHANISM_TYPE type, ByteView message) {
    const std::shared_ptr<const Object> object = usable_key(token, key.main.handle, CKA_SIGN, type);
    Bytes signature(object->key.public_part->signature_size());
    CK_ULONG size = signature.size();
    Output out(signature.data(), size);
    begin_operation(CKF_SIGN, {type, nullptr, 0}, key_of(object))->finish(message, out);
    return signature;
  };
}

std::vector<Parameter> with_identity(std::vector<Parameter> own) {
  own.insert(
      own.begin(),
      {option("--subject", "NAME", "Such as CN=example.org,O=Example or /O=Example/CN=...")
           .required(),
       option("--san", "NAME", "A host name, IP address, mail address or URI; may be repeated")
           .repeated(),
       flag("--ca", "For a certificate authority"), out_option()});
  return with_selection("KEY", std::move(own));
}

Identity identity_from(const Arguments& given) {
  Identity identity{.subject = encode_subject(given.text("--subject")), .is_ca = given.has("--ca")};
  for (const std::string& name : given.texts("--san")) {
    std::ranges::copy(encode_alternative_name(name),
                      std::back_inserter(identity.alternative_names));
  }
  return identity;
}

void request(const Arguments& given) {
  const std::string path = out_path(given);
  const Identity identity = identity_from(given);
  const auto [token, key] = open_key(given);
  const Bytes der = make_request(identity, key.public_key(), signer_for(token, key));
  write_file(path, to_pem("CERTIFICATE REQUEST", der).expose(), Readers::everyone);
}

void self_sign(const Arguments& given) {
  const std::string path = out_path(given);
  const auto days = static_cast<unsigned>(given.number("--days", 1, 36500));
  const Identity identity = identity_from(given);
  const auto [token, key] = open_key(given);
  const Bytes der = make_self_signed(identity, days, key.public_key(), signer_for(token, key));
  write_file(path, to_pem("CERTIFICATE", der).expose(), Readers::everyone);
  if (given.has("--store")) import_certificates(token, {der}, name_of(key.main));
}

Record describe(const store::Header& token, const Item& certificate) {
  Value subject;
  Value serial;
  Value expires;
  try {
    const CertificateFacts facts = read_certificate(certificate.attributes().bytes(CKA_VALUE));
    subject = facts.subject_text;
    serial = facts.serial_text;
    expires = utc_time(facts.not_after);
  } catch (const std::runtime_error&) {
    subject = "(not X.509)";
  }
  return {{"label", certificate.label()},  {"id", to_hex(certificate.attributes().bytes(CKA_ID))},
          {"subject", std::move(subject)}, {"serial", std::move(serial)},
          {"expires", std::move(expires)}, {"uri", uri_of(token, certificate.attributes())}};
}

void import(const Arguments& given) {
  Token& token = find_token(given.text("--token"));
  Attributes name;
  if (given.has("--label")) name.set_bytes(CKA_LABEL, bytes_of(given.text("--label")));
  if (given.has("--id")) name.set_bytes(CKA_ID, given.hex("--id"));
  const std::string& path = given.text("FILE");
  const KeyFile file = read_key_file(path, [&] { return read_secret(given, kPassphrase, path); });
  if (file.certificates.empty()) {
    throw std::runtime_error(path + " holds a key but no certificate; use 'qhsm key import'");
  }
  log_in(given, token);
  const store::Header header = token.store().header();
  std::vector<Record> rows;
  for (const Item& item : import_certificates(token, file.certificates, name)) {
    rows.push_back(describe(header, item));
  }
  print_table(given, std::move(rows), "The token has these certificates already.");
  if (file.has_key()) remark("The file's key was not imported; 'qhsm key import' does that.");
}

void list(const Arguments& given) {
  Token& token = find_token(given.text("--token"));
  if (is_supplied(given, kUserPin)) log_in(given, token);
  const store::Header header = token.store().header();
  std::vector<Record> rows;
  const std::size_t damaged =
      visit_items(token, {Attribute::of_number(CKA_CLASS, CKO_CERTIFICATE)},
                  [&](const Item& item) { rows.push_back(describe(header, item)); });
  print_table(given, std::move(rows), "No certificates.");
  require_undamaged(token, damaged);
}

// A renewed certificate has the label and ID of the old one, so no URI tells the two apart.
Selection certificate_selection(const Arguments& given) {
  Selection selection = selection_of(given, "CERT");
  selection.wanted.set_number(CKA_CLASS, CKO_CERTIFICATE);
  if (given.has("--serial")) {
    selection.wanted.set_bytes(CKA_SERIAL_NUMBER, der::integer(given.hex("--serial")));
  }
  return selection;
}

void export_certificate(const Arguments& given) {
  const Selection selection = certificate_selection(given);
  const std::string path = out_path(given);
  const Item certificate = certificate_to_show(given, selection);
  write_file(path, to_pem("CERTIFICATE", certificate.attributes().bytes(CKA_VALUE)).expose(),
             Readers::everyone);
}

void remove(const Arguments& given) {
  const Selection selection = certificate_selection(given);
  log_in(given, selection.token);
  const Item certificate = one_certificate(selection);
  const std::string name = describe_object(certificate.attributes());
  confirm(given, fmt::format("Delete {} from token '{}'", name, label_of(selection.token)));
  destroy_objects({selection.token}, {&certificate.handle, 1});
  say(fmt::format("Deleted {}.", name));
}

}  // namespace

Commands certificate_commands() {
  const Parameter serial = option("--serial", "HEX", "Its serial number, if a key has several");
  return {
      {"key csr", "Make a certificate request for a key", with_identity({}), request},
      {"key self-sign", "Make a self-signed certificate for a key",
       with_identity({option("--days", "DAYS", "How long it is valid").or_else("365"),
                      flag("--store", "Keep it in the token too")}),
       self_sign},
      {"cert", "Manage the certificates in a token"},
      {"cert import",
       "Put certificates from a file into a token",
       {argument("FILE", "PEM, DER or PKCS#12"), token_option().required(),
        option("--label", "LABEL", "The first certificate's name"),
        option("--id", "HEX", "The first certificate's CKA_ID"), secret_option(kUserPin),
        secret_option(kPassphrase), json_flag()},
       import,
       "A certificate for one of the token's keys gets that key's label and ID."},
      {"cert list",
       "List a token's certificates",
       {token_option().required(), secret_option(kUserPin), json_flag()},
       list},
      {"cert export", "Print a certificate as PEM", with_selection("CERT", {serial, out_option()}),
       export_certificate},
      {"cert delete", "Delete a certificate", with_selection("CERT", {serial, yes_flag()}), remove},
  };
}

}  // namespace qhsm::cli
