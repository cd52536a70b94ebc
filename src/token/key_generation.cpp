// C_GenerateKey and C_GenerateKeyPair.
#include <algorithm>

#include "mechanism/mechanisms.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"
#include "token/drafts.hpp"
#include "token/keys.hpp"

namespace qhsm {
namespace {

void mark_generated(Attributes& key, CK_MECHANISM_TYPE mechanism) {
  key.set_flag(CKA_LOCAL, true).set_number(CKA_KEY_GEN_MECHANISM, mechanism);
  if (!key.has(CKA_SENSITIVE)) return;
  key.set_flag(CKA_ALWAYS_SENSITIVE, key.flag(CKA_SENSITIVE));
  key.set_flag(CKA_NEVER_EXTRACTABLE, !key.flag(CKA_EXTRACTABLE));
}

Draft domain_draft(Attributes domain) {
  const auto bits = [](CK_ULONG number) {
    return static_cast<unsigned>(std::min<CK_ULONG>(number, UINT16_MAX));
  };
  for (const CK_ATTRIBUTE_TYPE type : {CKA_PRIME, CKA_SUBPRIME, CKA_BASE}) {
    if (domain.has(type)) refuse_attribute(CKR_TEMPLATE_INCONSISTENT, type, "is to be generated");
  }
  describe_key(domain, generate_domain(from_pkcs11(domain.required_number(CKA_KEY_TYPE)),
                                       bits(domain.required_number(CKA_PRIME_BITS)),
                                       bits(domain.number(CKA_SUB_PRIME_BITS).value_or(0))));
  return {std::move(domain.set_flag(CKA_LOCAL, true))};
}

}  // namespace

CK_OBJECT_HANDLE generate_key(const Caller& caller, const CK_MECHANISM& mechanism,
                              Attributes given) {
  const Product product = product_of(CKF_GENERATE, mechanism);
  agree_number(given, CKA_CLASS, product.object_class);
  // The generic mechanism also makes the keys of the HMAC types.
  const bool is_generic = product.key_type.value_or(CKK_GENERIC_SECRET) == CKK_GENERIC_SECRET;
  if (!given.has(CKA_KEY_TYPE)) {
    given.set_number(CKA_KEY_TYPE, product.key_type.value_or(CKK_GENERIC_SECRET));
  } else if (product.key_type &&
             (!is_generic || secret_key_type(given.required_number(CKA_KEY_TYPE)).is_cipher)) {
    agree_number(given, CKA_KEY_TYPE, *product.key_type);
  }
  Attributes key = admitted_template(caller, std::move(given), Origin::computed);
  if (product.object_class == CKO_DOMAIN_PARAMETERS) {
    return add_object(caller, domain_draft(std::move(key)));
  }
  const std::optional<std::size_t> size = wanted_size(key, CKR_ATTRIBUTE_VALUE_INVALID);
  if (!size) refuse_attribute(CKR_TEMPLATE_INCOMPLETE, CKA_VALUE_LEN, "is missing");
  mark_generated(key, mechanism.mechanism);
  return add_object(caller,
                    computed_secret_draft(std::move(key), generate_secret(mechanism, *size)));
}

KeyPairHandles generate_key_pair(const Caller& caller, const CK_MECHANISM& mechanism,
                                 Attributes public_template, Attributes private_template) {
  Token& token = caller.token;
  const CK_KEY_TYPE type = product_of(CKF_GENERATE_KEY_PAIR, mechanism).key_type.value();
  const auto admit = [&](Attributes given, CK_OBJECT_CLASS object_class) {
    agree_number(agree_number(given, CKA_CLASS, object_class), CKA_KEY_TYPE, type);
    Attributes key = admitted_template(caller, std::move(given), Origin::computed);
    mark_generated(key, mechanism.mechanism);
    return key;
  };
  Attributes public_key = admit(std::move(public_template), CKO_PUBLIC_KEY);
  Attributes private_key = admit(std::move(private_template), CKO_PRIVATE_KEY);
  mechanism_info(mechanism.mechanism, *token.backend());  // Refuses what the token does not list.

  const HeldKey held =
      token.holder()->generate(key_spec_in(public_key, private_key), policy_in(private_key));
  if (public_key.has(CKA_EC_PARAMS) && !private_key.has(CKA_EC_PARAMS)) {
    private_key.set(*public_key.find(CKA_EC_PARAMS));
  }
  std::vector<Draft> drafts(2);
  drafts[1] = private_key_draft(token, std::move(private_key), held);
  describe_key(public_key, held.public_key);
  drafts[0] = {std::move(public_key)};
  const Handles handles = add_objects(caller, std::move(drafts));
  return {handles[0], handles[1]};
}

}  // namespace qhsm
