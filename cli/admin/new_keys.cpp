#include "admin/new_keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "admin/new_certificates.hpp"
#include "crypto/hedge.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"
#include "token/keys.hpp"

namespace qhsm::cli {
namespace {

Bytes random_id() {
  Bytes id(16);
  random_bytes("key id", id);
  return id;
}

Attributes name_for(Token& token, const NewKey& wanted, const Bytes& default_id,
                    const PublicKey* private_half_of = nullptr) {
  Attributes name{Attribute::of_bytes(CKA_LABEL, bytes_of(wanted.label)),
                  Attribute::of_bytes(CKA_ID, wanted.id.value_or(default_id))};
  if (!wanted.may_repeat_name) require_unused_name(token, name, private_half_of);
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

bool has_public_key(Token& token, Attributes name, const PublicKey& key) {
  name.set_number(CKA_CLASS, CKO_PUBLIC_KEY).set_bytes(CKA_PUBLIC_KEY_INFO, to_spki(key));
  return !find_items(token, name).items.empty();
}

std::vector<NewCertificate> chain_in(const KeyFile& file, const PublicKey& key,
                                     const Attributes& name) {
  std::vector<NewCertificate> chain;
  bool has_own = false;
  for (const Bytes& der : file.certificates) {
    NewCertificate& certificate = chain.emplace_back(NewCertificate{read_certificate(der)});
    if (certificate.facts.public_key != key) continue;
    certificate.name = name;
    has_own = true;
  }
  if (has_own || chain.empty()) return chain;
  throw std::runtime_error(
      "none of the file's certificates is for its key; import the key from a file of its own, and "
      "the certificates with 'qhsm cert import'");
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
  const Attributes name = name_for(token, wanted, random_id());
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
  const Attributes name =
      name_for(token, wanted, key_identifier(key), file.private_key ? &key : nullptr);
  std::vector<Attributes> templates;
  if (file.private_key) {
    templates.push_back(half_template(wanted, name, CKO_PRIVATE_KEY, key));
    templates.back().set_all(secret_attributes(*file.private_key));
  }
  if (!file.private_key || (wanted.with_public_key && !has_public_key(token, name, key))) {
    templates.push_back(half_template(wanted, name, CKO_PUBLIC_KEY, key));
  }
  std::ranges::move(certificate_templates(token, chain_in(file, key, name)),
                    std::back_inserter(templates));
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
  Attributes key =
      key_template(wanted, name_for(token, wanted, random_id()), CKO_SECRET_KEY, kind.type);
  return store_key(token, {key.set_bytes(CKA_VALUE, value.expose())});
}

}  // namespace qhsm::cli
