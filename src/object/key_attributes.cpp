#include "object/key_attributes.hpp"

#include <algorithm>

#include "object/schema.hpp"

namespace qhsm {
namespace {

// In the order of KeyType.
constexpr CK_KEY_TYPE kPkcs11Types[] = {CKK_RSA, CKK_DSA,        CKK_DH,
                                        CKK_EC,  CKK_EC_EDWARDS, CKK_EC_MONTGOMERY};

constexpr std::pair<CK_ATTRIBUTE_TYPE, Bytes PublicKey::*> kPublicIntegers[] = {
    {CKA_MODULUS, &PublicKey::modulus},
    {CKA_PRIME, &PublicKey::modulus},
    {CKA_PUBLIC_EXPONENT, &PublicKey::exponent},
    {CKA_SUBPRIME, &PublicKey::order},
    {CKA_BASE, &PublicKey::base},
    {CKA_VALUE, &PublicKey::value},
};

constexpr std::pair<CK_ATTRIBUTE_TYPE, SecretBytes KeyPair::*> kRsaSecrets[] = {
    {CKA_PRIVATE_EXPONENT, &KeyPair::secret},
    {CKA_PRIME_1, &KeyPair::p},
    {CKA_PRIME_2, &KeyPair::q},
    {CKA_EXPONENT_1, &KeyPair::dp},
    {CKA_EXPONENT_2, &KeyPair::dq},
    {CKA_COEFFICIENT, &KeyPair::qinv},
};

bool on_curve(KeyType type) { return type >= KeyType::ec; }

Bytes integer(ByteView number) { return to_bytes(without_leading_zeros(number)); }

unsigned bit_count(CK_ULONG bits) {
  require(bits <= 65536, CKR_KEY_SIZE_RANGE, "the key is too large");
  return static_cast<unsigned>(bits);
}

void describe_curve(Attributes& attributes, const PublicKey& key) {
  // The caller's spelling of the curve stays: clients look for the one that they wrote.
  if (attributes.has(CKA_EC_PARAMS)) {
    require(from_ec_params(attributes.bytes(CKA_EC_PARAMS)) == key.curve, CKR_TEMPLATE_INCONSISTENT,
            "the template names another curve");
  } else {
    attributes.set_bytes(CKA_EC_PARAMS, to_ec_params(key.curve));
  }
  attributes.set_bytes(CKA_EC_POINT, to_ec_point(key));
}

}  // namespace

CK_KEY_TYPE to_pkcs11(KeyType type) { return kPkcs11Types[static_cast<std::size_t>(type)]; }

std::optional<KeyType> pair_type_of(CK_KEY_TYPE type) {
  const auto* found = std::ranges::find(kPkcs11Types, type);
  if (found == std::end(kPkcs11Types)) return std::nullopt;
  return static_cast<KeyType>(found - std::begin(kPkcs11Types));
}

KeyType from_pkcs11(CK_KEY_TYPE type) {
  const std::optional<KeyType> found = pair_type_of(type);
  if (!found) fail(CKR_ATTRIBUTE_VALUE_INVALID, "no such type of key pair");
  return *found;
}

PublicKey domain_in(const Attributes& attributes) {
  PublicKey key{.type = from_pkcs11(attributes.required_number(CKA_KEY_TYPE))};
  if (key.type == KeyType::rsa) {
    key.exponent = integer(attributes.bytes(CKA_PUBLIC_EXPONENT));
  } else if (on_curve(key.type)) {
    key.curve = from_ec_params(attributes.required_bytes(CKA_EC_PARAMS));
    const KeyType actual = curve_info(key.curve).type;
    // SoftHSM has no Montgomery type: its users ask for X25519 and X448 as Edwards keys.
    if (key.type == KeyType::edwards && actual == KeyType::montgomery) key.type = actual;
    require(key.type == actual, CKR_CURVE_NOT_SUPPORTED, "the curve is for another type of key");
  } else {
    key.modulus = integer(attributes.required_bytes(CKA_PRIME));
    key.base = integer(attributes.required_bytes(CKA_BASE));
    if (key.type == KeyType::dsa) key.order = integer(attributes.required_bytes(CKA_SUBPRIME));
  }
  return key;
}

PublicKey public_key_in(const Attributes& attributes) {
  PublicKey key = domain_in(attributes);
  if (key.type == KeyType::rsa) {
    key.modulus = integer(attributes.required_bytes(CKA_MODULUS));
    key.exponent = integer(attributes.required_bytes(CKA_PUBLIC_EXPONENT));
  } else if (on_curve(key.type)) {
    key.value = from_ec_point(key.curve, attributes.required_bytes(CKA_EC_POINT));
  } else {
    key.value = integer(attributes.required_bytes(CKA_VALUE));
  }
  return key;
}

KeyPair key_pair_in(const Attributes& attributes) {
  KeyPair pair{.public_key = domain_in(attributes)};
  if (pair.public_key.type == KeyType::rsa) {
    pair.public_key.modulus = integer(attributes.required_bytes(CKA_MODULUS));
    for (const auto& [type, member] : kRsaSecrets) {
      pair.*member = SecretBytes(attributes.bytes(type));
    }
  } else {
    if (!attributes.bytes(CKA_EC_POINT).empty()) pair.public_key = public_key_in(attributes);
    pair.secret = SecretBytes(attributes.required_bytes(CKA_VALUE));
  }
  return pair;
}

KeySpec key_spec_in(const Attributes& public_template, const Attributes& private_template) {
  KeySpec spec{.domain = domain_in(public_template)};
  if (spec.domain.type == KeyType::rsa) {
    spec.bits = bit_count(public_template.required_number(CKA_MODULUS_BITS));
    if (!public_template.has(CKA_PUBLIC_EXPONENT)) spec.domain.exponent = {1, 0, 1};
  } else {
    spec.bits = bit_count(private_template.number(CKA_VALUE_BITS).value_or(0));
  }
  return spec;
}

void describe_key(Attributes& attributes, const PublicKey& key) {
  const Schema& schema = Schema::of(attributes);
  for (const Rule& rule : schema.rules()) {
    if (rule.supply == Supply::secret) attributes.erase(rule.type);
  }
  const auto is_public = [&](CK_ATTRIBUTE_TYPE type) {
    const Rule* rule = schema.find(type);
    return rule != nullptr && rule->supply != Supply::secret;
  };
  for (const auto& [type, member] : kPublicIntegers) {
    if (!is_public(type)) continue;
    if (attributes.has(type)) attributes.set_bytes(type, integer(attributes.bytes(type)));
    attributes.agree(Attribute::of_bytes(type, key.*member));
  }
  for (const auto& [type, number] : {std::pair{CKA_MODULUS_BITS, ByteView(key.modulus)},
                                     std::pair{CKA_PRIME_BITS, ByteView(key.modulus)},
                                     std::pair{CKA_SUB_PRIME_BITS, ByteView(key.order)}}) {
    if (is_public(type)) attributes.agree(Attribute::of_number(type, bit_length(number)));
  }
  if (on_curve(key.type)) describe_curve(attributes, key);
  if (is_public(CKA_PUBLIC_KEY_INFO)) {
    const ByteView stated = attributes.bytes(CKA_PUBLIC_KEY_INFO);
    require(stated.empty() || from_spki(stated) == key, CKR_TEMPLATE_INCONSISTENT,
            "CKA_PUBLIC_KEY_INFO is another key's");
    attributes.set_bytes(CKA_PUBLIC_KEY_INFO, to_spki(key));
  }
}

Attributes secret_attributes(const KeyPair& pair) {
  Attributes secrets;
  if (pair.public_key.type == KeyType::rsa) {
    for (const auto& [type, member] : kRsaSecrets) secrets.set_bytes(type, (pair.*member).expose());
  } else {
    secrets.set_bytes(CKA_VALUE, pair.secret.expose());
  }
  return secrets;
}

KeyPolicy policy_in(const Attributes& private_key) {
  return {.sign = private_key.flag(CKA_SIGN) || private_key.flag(CKA_SIGN_RECOVER),
          .decrypt = private_key.flag(CKA_DECRYPT) || private_key.flag(CKA_UNWRAP),
          .agree = private_key.flag(CKA_DERIVE),
          .temporary = !private_key.flag(CKA_TOKEN)};
}

}  // namespace qhsm
