#include "token/keys.hpp"

#include <algorithm>

#include "mechanism/mechanisms.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"
#include "token/drafts.hpp"

namespace qhsm {
namespace {

CK_RV invalid_handle_for(CK_ATTRIBUTE_TYPE use) {
  constexpr CK_RV kUnwrappingKeyHandleInvalid = 0xF0;  // p11-kit's header lacks it.
  if (use == CKA_WRAP) return CKR_WRAPPING_KEY_HANDLE_INVALID;
  return use == CKA_UNWRAP ? kUnwrappingKeyHandleInvalid : CKR_KEY_HANDLE_INVALID;
}

// For the calls that are one step, and so leave no moment for a context-specific login.
std::shared_ptr<const Object> key_for_one_step(Token& token, CK_OBJECT_HANDLE handle,
                                               CK_ATTRIBUTE_TYPE use, const CK_MECHANISM& how) {
  auto key = usable_key(token, handle, use, how.mechanism);
  require(!key->attributes.flag(CKA_ALWAYS_AUTHENTICATE), CKR_USER_NOT_LOGGED_IN,
          "a key that always authenticates cannot unwrap or derive");
  return key;
}

Attributes nested(const Object& key, CK_ATTRIBUTE_TYPE type) {
  const Attribute* attribute = key.attributes.find(type);
  return attribute != nullptr ? attribute->attributes() : Attributes();
}

CK_OBJECT_HANDLE add_object(const Caller& caller, Draft draft) {
  std::vector<Draft> drafts;
  drafts.push_back(std::move(draft));
  return add_objects(caller, std::move(drafts)).front();
}

Attributes& agree_number(Attributes& given, CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  return given.agree(Attribute::of_number(type, number));
}

void mark_generated(Attributes& key, CK_MECHANISM_TYPE mechanism) {
  key.set_flag(CKA_LOCAL, true).set_number(CKA_KEY_GEN_MECHANISM, mechanism);
  if (!key.has(CKA_SENSITIVE)) return;
  key.set_flag(CKA_ALWAYS_SENSITIVE, key.flag(CKA_SENSITIVE));
  key.set_flag(CKA_NEVER_EXTRACTABLE, !key.flag(CKA_EXTRACTABLE));
}

// The length that a secret key's template or type fixes, if either does.
std::optional<std::size_t> wanted_size(const Attributes& key, CK_RV bad_size) {
  const SecretKeyType& type = secret_key_type(key.required_number(CKA_KEY_TYPE));
  const std::optional<CK_ULONG> stated = key.number(CKA_VALUE_LEN);
  if (!stated) return type.fixed_size();
  require(type.allows(*stated), bad_size, "a key of this type cannot have this length");
  return stated;
}

Draft computed_secret_draft(Attributes key, SecretBytes value) {
  if (secret_key_type(key.required_number(CKA_KEY_TYPE)).has_parity) {
    set_odd_parity(value.expose_for_write());
  }
  return secret_key_draft(std::move(key), std::move(value), CKR_TEMPLATE_INCOMPLETE);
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

// Rules that a key with the same value, but a template of the caller's, would be free of.
bool has_rules_of_its_own(const Attributes& key) {
  const auto has_template = [&](CK_ATTRIBUTE_TYPE type) {
    return key.has(type) && key.find(type)->attributes().size() != 0;
  };
  return key.flag(CKA_TRUSTED) || !key.flag(CKA_COPYABLE) || !key.flag(CKA_MODIFIABLE) ||
         has_template(CKA_WRAP_TEMPLATE) || has_template(CKA_UNWRAP_TEMPLATE) ||
         has_template(CKA_DERIVE_TEMPLATE);
}

// What the specification demands of a derived key, given one of the keys that it came from.
void inherit(Attributes& key, const Attributes& parent, const Derived& derived) {
  require(!derived.splits_inputs || reveals_secrets(parent), CKR_KEY_SIZE_RANGE,
          "a short piece of a protected key would give it away");
  if (derived.reveals_inputs) {
    require(reveals_secrets(parent) || !has_rules_of_its_own(parent),
            CKR_KEY_FUNCTION_NOT_PERMITTED,
            "the new key would be this one without its restrictions");
    if (parent.flag(CKA_SENSITIVE)) key.set_flag(CKA_SENSITIVE, true);
    if (!parent.flag(CKA_EXTRACTABLE) || parent.flag(CKA_WRAP_WITH_TRUSTED)) {
      key.set_flag(CKA_EXTRACTABLE, false);
    }
  }
  if (!parent.flag(CKA_ALWAYS_SENSITIVE)) key.set_flag(CKA_ALWAYS_SENSITIVE, false);
  if (!parent.flag(CKA_NEVER_EXTRACTABLE)) key.set_flag(CKA_NEVER_EXTRACTABLE, false);
}

// A derivation's shorter results are pieces of its longer ones.
constexpr std::size_t kLeastUnguessable = 16;

// Of a CKA_DERIVE_TEMPLATE. Without such a demand, the caller may read what it derives anyway.
bool demands_secrecy(const Attributes& demanded) {
  return !demanded.has(CKA_VALUE_LEN) &&
         (demanded.flag(CKA_SENSITIVE) ||
          (demanded.has(CKA_EXTRACTABLE) && !demanded.flag(CKA_EXTRACTABLE)));
}

KeyPair unwrapped_pair(ByteView pkcs8) try { return from_pkcs8(pkcs8); } catch (const Error&) {
  // One answer for every fault, so that the codes tell nothing about the plaintext.
  fail(CKR_WRAPPED_KEY_INVALID, "the wrapped data is not a supported private key");
}

}  // namespace

void check_material(const Token& token, const Key& key) {
  const bool is_available = key.object_class == CKO_PRIVATE_KEY
                                ? key.private_part && token.role()
                                : key.public_part || !key.secret.empty();
  require(is_available, CKR_USER_NOT_LOGGED_IN, "key material needs a login");
}

std::shared_ptr<const Object> usable_key(Token& token, CK_OBJECT_HANDLE handle,
                                         CK_ATTRIBUTE_TYPE use, CK_MECHANISM_TYPE mechanism) {
  auto object = required_object(token, handle, invalid_handle_for(use));
  const Key& key = object->key;
  require(is_key(key.object_class), invalid_handle_for(use), "the object is not a key");
  if (!object->attributes.flag(use)) {
    // The specification ranks a wrong type above a forbidden use.
    require_key_type(use == CKA_WRAP     ? CKF_WRAP
                     : use == CKA_UNWRAP ? CKF_UNWRAP
                                         : 0,
                     mechanism, key);
    fail(CKR_KEY_FUNCTION_NOT_PERMITTED, "the key's attributes do not allow this use");
  }
  const std::vector allowed = object->attributes.find(CKA_ALLOWED_MECHANISMS)->mechanisms();
  require(allowed.empty() || std::ranges::count(allowed, mechanism) != 0, CKR_MECHANISM_INVALID,
          "the mechanism is not among the key's allowed ones");
  check_material(token, key);
  return object;
}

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

Bytes wrap_key(Token& token, const CK_MECHANISM& mechanism, CK_OBJECT_HANDLE wrapping,
               CK_OBJECT_HANDLE wrapped) {
  const auto wrapper = usable_key(token, wrapping, CKA_WRAP, mechanism.mechanism);
  const auto object = required_object(token, wrapped, CKR_KEY_HANDLE_INVALID);
  const Attributes& key = object->attributes;
  const CK_OBJECT_CLASS object_class = object->object_class();
  require(is_key(object_class), CKR_KEY_HANDLE_INVALID, "the object is not a key");
  require(holds_secret(object_class), CKR_KEY_NOT_WRAPPABLE, "public keys are not wrapped");
  require(key.flag(CKA_EXTRACTABLE), CKR_KEY_UNEXTRACTABLE, "the key is not extractable");
  // Before login, nothing proves that a stored key is the one that the SO trusted.
  const bool is_trusted = wrapper->attributes.flag(CKA_TRUSTED) && token.role();
  require(is_trusted || !key.flag(CKA_WRAP_WITH_TRUSTED), CKR_KEY_NOT_WRAPPABLE,
          "only a trusted key may wrap this one");
  require(key.matches(nested(*wrapper, CKA_WRAP_TEMPLATE)), CKR_KEY_HANDLE_INVALID,
          "the key does not match the wrapping key's CKA_WRAP_TEMPLATE");
  check_material(token, object->key);
  const SecretBytes content =
      object->key.private_part ? to_pkcs8(object->key.private_part->reveal()) : object->material();
  return wrap_key(mechanism, key_of(wrapper), object_class, content.expose());
}

CK_OBJECT_HANDLE unwrap_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE unwrapping, ByteView wrapped, Attributes given) {
  const auto unwrapper = key_for_one_step(caller.token, unwrapping, CKA_UNWRAP, mechanism);
  given.agree_all(nested(*unwrapper, CKA_UNWRAP_TEMPLATE));
  const CK_OBJECT_CLASS object_class = given.required_number(CKA_CLASS);
  require(holds_secret(object_class), CKR_TEMPLATE_INCONSISTENT,
          "only secret and private keys are unwrapped");
  Attributes key = admitted_template(caller, std::move(given), Origin::computed);
  if (object_class == CKO_SECRET_KEY) {
    const std::optional<std::size_t> size = wanted_size(key, CKR_TEMPLATE_INCONSISTENT);
    SecretBytes value = unwrap_key(mechanism, key_of(unwrapper), wrapped, size);
    return add_object(caller,
                      secret_key_draft(std::move(key), std::move(value), CKR_WRAPPED_KEY_INVALID));
  }
  const KeyPair pair =
      unwrapped_pair(unwrap_key(mechanism, key_of(unwrapper), wrapped, std::nullopt).expose());
  agree_number(key, CKA_KEY_TYPE, to_pkcs11(pair.public_key.type));
  return add_object(caller, imported_key_draft(caller.token, std::move(key), pair));
}

CK_OBJECT_HANDLE derive_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE base, Attributes given) {
  std::vector<std::shared_ptr<const Object>> parents;
  const auto lookup = [&](CK_OBJECT_HANDLE handle) {
    return key_of(
        parents.emplace_back(key_for_one_step(caller.token, handle, CKA_DERIVE, mechanism)));
  };
  auto base_key = lookup(base);
  const Attributes demanded = nested(*parents.front(), CKA_DERIVE_TEMPLATE);
  given.agree_all(demanded);
  agree_number(given, CKA_CLASS, CKO_SECRET_KEY);
  if (!given.has(CKA_KEY_TYPE)) given.set_number(CKA_KEY_TYPE, CKK_GENERIC_SECRET);
  if (given.number(CKA_VALUE_LEN) == 0) given.erase(CKA_VALUE_LEN);  // NSS's "no preference".
  Attributes key = admitted_template(caller, std::move(given), Origin::computed);

  Derived derived =
      derive_secret(mechanism, std::move(base_key), wanted_size(key, CKR_KEY_SIZE_RANGE), lookup);
  require(derived.value.size() >= kLeastUnguessable || !demands_secrecy(demanded),
          CKR_KEY_SIZE_RANGE, "a key this short could be guessed, and would give longer ones away");
  // Setting parity drops a bit of each byte, and comparing such keys finds the bits.
  derived.splits_inputs |=
      derived.reveals_inputs && secret_key_type(key.required_number(CKA_KEY_TYPE)).has_parity;
  key.set_flag(CKA_ALWAYS_SENSITIVE, true).set_flag(CKA_NEVER_EXTRACTABLE, true);
  for (const auto& parent : parents) inherit(key, parent->attributes, derived);
  if (!key.flag(CKA_SENSITIVE)) key.set_flag(CKA_ALWAYS_SENSITIVE, false);
  if (key.flag(CKA_EXTRACTABLE)) key.set_flag(CKA_NEVER_EXTRACTABLE, false);
  return add_object(caller, computed_secret_draft(std::move(key), std::move(derived.value)));
}

}  // namespace qhsm
