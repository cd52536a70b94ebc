#include "admin/new_keys.hpp"

#include <fmt/core.h>

#include "crypto/hedge.hpp"
#include "formats/certificate.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"
#include "token/keys.hpp"

namespace qhsm::cli {
namespace {

Attributes name_for(Token& token, const NewKey& wanted, const PublicKey* key = nullptr,
                    bool is_private_half = false) {
  Bytes id(16);
  if (wanted.id) {
    id = *wanted.id;
  } else if (key != nullptr) {
    id = key_identifier(*key);
  } else {
    random_bytes("key id", id);
  }
  Attributes name{Attribute::of_bytes(CKA_LABEL, bytes_of(wanted.label)),
                  Attribute::of_bytes(CKA_ID, id)};
  if (!wanted.may_repeat_name) require_unused_name(token, name, is_private_half ? key : nullptr);
  return name;
}

Attributes key_template(const NewKey& wanted, Attributes name, CK_OBJECT_CLASS object_class,
                        CK_KEY_TYPE type) {
  name.set_number(CKA_CLASS, object_class).set_number(CKA_KEY_TYPE, type).set_flag(CKA_TOKEN, true);
  allow_uses(name, wanted.uses);
  if (wanted.exportable && holds_secret(object_class)) {
    name.set_flag(CKA_EXTRACTABLE, true).set_flag(CKA_SENSITIVE, false);
  }
  return name;
}

Attributes half_template(const NewKey& wanted, const Attributes& name, CK_OBJECT_CLASS object_class,
                         const PublicKey& key) {
  Attributes half = key_template(wanted, name, object_class, to_pkcs11(key.type));
  describe_key(half, key);
  return half;
}

bool has_object(Token& token, const Attributes& wanted) {
  return !find_items(token, wanted).items.empty();
}

// Adds nothing if the token has this certificate under this ID.
void add_certificate(std::vector<Attributes>& templates, Token& token, const Bytes& der,
                     const CertificateFacts& facts, const Attributes& name) {
  Attributes certificate;
  certificate.set_number(CKA_CLASS, CKO_CERTIFICATE).set_bytes(CKA_VALUE, der);
  if (name.has(CKA_ID)) certificate.set_bytes(CKA_ID, name.bytes(CKA_ID));
  if (has_object(token, certificate)) return;
  certificate.set_number(CKA_CERTIFICATE_TYPE, CKC_X_509)
      .set_flag(CKA_TOKEN, true)
      .set_bytes(CKA_SUBJECT, facts.subject)
      .set_bytes(CKA_ISSUER, facts.issuer)
      .set_bytes(CKA_SERIAL_NUMBER, facts.serial)
      .set_bytes(CKA_LABEL,
                 bytes_of(facts.common_name.empty() ? facts.subject_text : facts.common_name))
      .set_bytes(CKA_ID, facts.public_key ? key_identifier(*facts.public_key) : Bytes())
      .set_all(name);
  templates.push_back(std::move(certificate));
}

Attributes recorded(Token& token, const char* action, CK_OBJECT_HANDLE handle) {
  Attributes key = required_object(token, handle)->attributes;
  record_event(token, action, describe_object(key));
  return key;
}

Attributes store_key(Token& token, std::vector<Attributes> templates) {
  return recorded(token, "import key", create_objects({token}, std::move(templates)).front());
}

}  // namespace

Attributes generate_new_key(Token& token, const NewKey& wanted, const KeyKind& kind) {
  const Attributes name = name_for(token, wanted);
  const CK_MECHANISM mechanism{kind.generator, nullptr, 0};
  if (kind.is_secret) {
    Attributes key = key_template(wanted, name, CKO_SECRET_KEY, kind.type);
    key.set_number(CKA_VALUE_LEN, kind.bits / 8);
    return recorded(token, "generate key", generate_key({token}, mechanism, std::move(key)));
  }
  Attributes public_half = key_template(wanted, name, CKO_PUBLIC_KEY, kind.type);
  if (kind.curve == Curve::none) {
    public_half.set_number(CKA_MODULUS_BITS, kind.bits);
  } else {
    public_half.set_bytes(CKA_EC_PARAMS, to_ec_params(kind.curve));
  }
  const KeyPairHandles pair =
      generate_key_pair({token}, mechanism, std::move(public_half),
                        key_template(wanted, name, CKO_PRIVATE_KEY, kind.type));
  return recorded(token, "generate key", pair.private_key);
}

Attributes import_key(Token& token, const NewKey& wanted, const KeyFile& file) {
  if (file.hmac_key) return import_secret_key(token, wanted, key_kind("hmac"), *file.hmac_key);
  const PublicKey& key = file.private_key ? file.private_key->public_key : file.public_key.value();
  const Attributes name = name_for(token, wanted, &key, file.private_key.has_value());
  std::vector<Attributes> templates;
  if (file.private_key) {
    templates.push_back(half_template(wanted, name, CKO_PRIVATE_KEY, key));
    templates.back().set_all(secret_attributes(*file.private_key));
  }
  Attributes same_public_key{Attribute::of_number(CKA_CLASS, CKO_PUBLIC_KEY),
                             Attribute::of_bytes(CKA_PUBLIC_KEY_INFO, to_spki(key))};
  if (!file.private_key ||
      (wanted.with_public_key && !has_object(token, same_public_key.set_all(name)))) {
    templates.push_back(half_template(wanted, name, CKO_PUBLIC_KEY, key));
  }
  bool has_own_certificate = false;
  for (const Bytes& der : file.certificates) {
    const CertificateFacts facts = read_certificate(der);
    const bool is_own = facts.public_key == key;
    has_own_certificate |= is_own;
    add_certificate(templates, token, der, facts, is_own ? name : Attributes());
  }
  if (!file.certificates.empty() && !has_own_certificate) {
    throw std::runtime_error(
        "none of the file's certificates is for its key; import the key from a file of its own, "
        "and the certificates with 'qhsm cert import'");
  }
  return store_key(token, std::move(templates));
}

Attributes import_secret_key(Token& token, const NewKey& wanted, const KeyKind& kind,
                             const SecretBytes& value) {
  if (!secret_key_type(kind.type).allows(value.size()) ||
      (kind.bits != 0 && kind.bits != 8 * value.size())) {
    throw std::runtime_error(
        fmt::format("a key of type {} cannot have {} bytes; check the file for a line ending, and "
                    "its encoding",
                    kind.name, value.size()));
  }
  Attributes key = key_template(wanted, name_for(token, wanted), CKO_SECRET_KEY, kind.type);
  return store_key(token, {key.set_bytes(CKA_VALUE, value.expose())});
}

std::vector<Item> import_certificates(Token& token, const std::vector<Bytes>& certificates,
                                      const Attributes& name) {
  std::map<std::string_view, const Item*> by_public_key;
  const Matches keys = find_items(token, {Attribute::of_number(CKA_CLASS, CKO_PRIVATE_KEY)});
  for (const Item& key : keys.items) {
    by_public_key.emplace(text_of(key.attributes().bytes(CKA_PUBLIC_KEY_INFO)), &key);
  }
  std::vector<Attributes> templates;
  for (const Bytes& der : certificates) {
    const CertificateFacts facts = read_certificate(der);
    const auto owner = facts.public_key ? by_public_key.find(text_of(to_spki(*facts.public_key)))
                                        : by_public_key.end();
    Attributes own_name = owner != by_public_key.end() ? name_of(*owner->second) : Attributes();
    if (&der == certificates.data()) own_name.set_all(name);
    add_certificate(templates, token, der, facts, own_name);
  }
  std::vector<Item> added;
  for (const CK_OBJECT_HANDLE handle : create_objects({token}, std::move(templates))) {
    added.push_back({handle, required_object(token, handle)});
  }
  return added;
}

}  // namespace qhsm::cli
