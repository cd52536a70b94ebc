#include "object/schema.hpp"

#include <algorithm>
#include <map>

#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

using enum Kind;
using enum Supply;
using enum Change;

constexpr Rule kStorage[] = {
    {CKA_CLASS, number, required},
    {CKA_TOKEN, boolean, optional, in_copy},
    {CKA_PRIVATE, boolean, optional, in_copy},
    {CKA_LABEL, bytes, optional, freely},
    {CKA_UNIQUE_ID, bytes, by_token},
    {CKA_MODIFIABLE, boolean, optional, to_false_in_copy, true},
    {CKA_COPYABLE, boolean, optional, to_false, true},
    {CKA_DESTROYABLE, boolean, optional, to_false, true},
};

constexpr Rule kData[] = {
    {CKA_PRIVATE, boolean, optional, in_copy, true},
    {CKA_APPLICATION, bytes, optional, freely},
    {CKA_OBJECT_ID, bytes, optional, freely},
    {CKA_VALUE, bytes, optional, freely},
    {CKA_ID, bytes, optional, freely},  // Not in the specification, but p11tool sends it.
};

constexpr Rule kProfile[] = {{CKA_PROFILE_ID, number, by_token}};

constexpr Rule kCertificate[] = {
    {CKA_CERTIFICATE_TYPE, number, required},
    {CKA_VALUE, bytes, required},
    {CKA_TRUSTED, boolean, optional, by_officer},
    {CKA_CERTIFICATE_CATEGORY, number},
    {CKA_CHECK_VALUE, bytes, domain},
    {CKA_START_DATE, bytes, optional, freely},
    {CKA_END_DATE, bytes, optional, freely},
    {CKA_PUBLIC_KEY_INFO, bytes},
    {CKA_SERIAL_NUMBER, bytes, optional, freely},
};

constexpr Rule kKeyCertificate[] = {
    {CKA_SUBJECT, bytes, required},
    {CKA_ID, bytes, optional, freely},
    {CKA_ISSUER, bytes, optional, freely},
    {CKA_URL, bytes},
    {CKA_HASH_OF_SUBJECT_PUBLIC_KEY, bytes},
    {CKA_HASH_OF_ISSUER_PUBLIC_KEY, bytes},
    {CKA_JAVA_MIDP_SECURITY_DOMAIN, number},
    {CKA_NAME_HASH_ALGORITHM, number, optional, never, CKM_SHA_1},
};

constexpr Rule kAttributeCertificate[] = {
    {CKA_OWNER, bytes, required},
    {CKA_AC_ISSUER, bytes, optional, freely},
    {CKA_ATTR_TYPES, bytes, optional, freely},
};

constexpr Rule kKey[] = {
    {CKA_KEY_TYPE, number, required},
    {CKA_ID, bytes, optional, freely},
    {CKA_START_DATE, bytes, optional, freely},
    {CKA_END_DATE, bytes, optional, freely},
    {CKA_DERIVE, boolean, optional, freely},
    {CKA_LOCAL, boolean, by_token},
    {CKA_KEY_GEN_MECHANISM, number, by_token, never, CK_UNAVAILABLE_INFORMATION},
    {CKA_ALLOWED_MECHANISMS, mechanisms, optional, once},
};

// The uses of a public key, which a secret key has too.
constexpr Rule kPublicUses[] = {
    {CKA_ENCRYPT, boolean, optional, freely},        {CKA_VERIFY, boolean, optional, freely},
    {CKA_WRAP, boolean, optional, freely},           {CKA_TRUSTED, boolean, optional, by_officer},
    {CKA_WRAP_TEMPLATE, attributes, optional, once},
};

// The uses and protection of a private key, which a secret key has too.
constexpr Rule kPrivateUses[] = {
    {CKA_PRIVATE, boolean, optional, in_copy, true},
    {CKA_SENSITIVE, boolean, optional, to_true, true},
    {CKA_EXTRACTABLE, boolean, optional, to_false},
    {CKA_ALWAYS_SENSITIVE, boolean, by_token},
    {CKA_NEVER_EXTRACTABLE, boolean, by_token},
    {CKA_WRAP_WITH_TRUSTED, boolean, optional, to_true},
    {CKA_DECRYPT, boolean, optional, freely},
    {CKA_SIGN, boolean, optional, freely},
    {CKA_UNWRAP, boolean, optional, freely},
    {CKA_UNWRAP_TEMPLATE, attributes, optional, once},
    {CKA_DERIVE_TEMPLATE, attributes, optional, once},
};

constexpr Rule kPublicKey[] = {
    {CKA_SUBJECT, bytes, optional, freely},
    {CKA_VERIFY_RECOVER, boolean, optional, freely},
    {CKA_PUBLIC_KEY_INFO, bytes, material},
};

constexpr Rule kPrivateKey[] = {
    {CKA_SUBJECT, bytes, optional, freely},
    {CKA_SIGN_RECOVER, boolean, optional, freely},
    {CKA_ALWAYS_AUTHENTICATE, boolean, optional, to_true},
    {CKA_PUBLIC_KEY_INFO, bytes, material},
};

constexpr Rule kSecretKey[] = {
    {CKA_VALUE, bytes, secret},
    {CKA_VALUE_LEN, number, domain},
    {CKA_CHECK_VALUE, bytes, domain},
};

constexpr Rule kRsa[] = {
    {CKA_MODULUS, bytes, material},
    {CKA_MODULUS_BITS, number, domain},
    {CKA_PUBLIC_EXPONENT, bytes, domain},
};

constexpr Rule kRsaSecrets[] = {
    {CKA_PRIVATE_EXPONENT, bytes, secret}, {CKA_PRIME_1, bytes, secret},
    {CKA_PRIME_2, bytes, secret},          {CKA_EXPONENT_1, bytes, secret},
    {CKA_EXPONENT_2, bytes, secret},       {CKA_COEFFICIENT, bytes, secret},
};

constexpr Rule kCurve[] = {{CKA_EC_PARAMS, bytes, domain}, {CKA_EC_POINT, bytes, material}};
constexpr Rule kGroup[] = {{CKA_PRIME, bytes, domain}, {CKA_BASE, bytes, domain}};
constexpr Rule kSubgroup[] = {{CKA_SUBPRIME, bytes, domain}};
constexpr Rule kPublicValue[] = {{CKA_VALUE, bytes, material}};
constexpr Rule kSecretValue[] = {{CKA_VALUE, bytes, secret}};
constexpr Rule kValueBits[] = {{CKA_VALUE_BITS, number, domain}};

constexpr Rule kDomainParameters[] = {
    {CKA_KEY_TYPE, number, required},
    {CKA_LOCAL, boolean, by_token},
    {CKA_PRIME_BITS, number, domain},
};
constexpr Rule kSubgroupBits[] = {{CKA_SUB_PRIME_BITS, number, domain}};

using Table = std::span<const Rule>;
using Schemas = std::map<std::pair<CK_OBJECT_CLASS, CK_ULONG>, Schema>;

Schemas make_schemas() {
  Schemas all;
  const auto add = [&](CK_OBJECT_CLASS object_class, CK_ULONG subtype, auto&... tables) {
    all.emplace(std::pair(object_class, subtype), Schema({kStorage, Table(tables)...}));
  };
  const auto add_pair = [&](CK_KEY_TYPE type, Table if_public, Table if_private, auto&... both) {
    add(CKO_PUBLIC_KEY, type, kKey, kPublicUses, kPublicKey, if_public, both...);
    add(CKO_PRIVATE_KEY, type, kKey, kPrivateUses, kPrivateKey, if_private, both...);
  };
  add(CKO_DATA, 0, kData);
  add(CKO_PROFILE, 0, kProfile);
  add(CKO_CERTIFICATE, CKC_X_509, kCertificate, kKeyCertificate);
  add(CKO_CERTIFICATE, CKC_WTLS, kCertificate, kKeyCertificate);
  add(CKO_CERTIFICATE, CKC_X_509_ATTR_CERT, kCertificate, kAttributeCertificate);
  add(CKO_DOMAIN_PARAMETERS, CKK_DSA, kDomainParameters, kGroup, kSubgroup, kSubgroupBits);
  add(CKO_DOMAIN_PARAMETERS, CKK_DH, kDomainParameters, kGroup);
  add(CKO_SECRET_KEY, 0, kKey, kPublicUses, kPrivateUses, kSecretKey);
  add_pair(CKK_RSA, {}, kRsaSecrets, kRsa);
  add_pair(CKK_DSA, kPublicValue, kSecretValue, kGroup, kSubgroup);
  add(CKO_PUBLIC_KEY, CKK_DH, kKey, kPublicUses, kPublicKey, kGroup, kPublicValue);
  add(CKO_PRIVATE_KEY, CKK_DH, kKey, kPrivateUses, kPrivateKey, kGroup, kSecretValue, kValueBits);
  for (const CK_KEY_TYPE type : {CKK_EC, CKK_EC_EDWARDS, CKK_EC_MONTGOMERY}) {
    add_pair(type, {}, kSecretValue, kCurve);
  }
  return all;
}

// Never destroyed: a host may call the module from an exit handler.
const Schemas& schemas() {
  static const auto& all = *new Schemas(make_schemas());
  return all;
}

std::optional<Attribute> default_of(const Rule& rule) {
  if (rule.supply != optional && rule.supply != by_token) return std::nullopt;
  switch (rule.kind) {
    case boolean:
      return Attribute::of_flag(rule.type, rule.initial != 0);
    case number:
      return Attribute::of_number(rule.type, rule.initial);
    case mechanisms:
      return Attribute::of_mechanisms(rule.type, {});
    case attributes:
      return Attribute::of_attributes(rule.type, {});
    default:
      return Attribute::of_bytes(rule.type, {});
  }
}

}  // namespace

const Schema& Schema::of(const Attributes& given) {
  const CK_OBJECT_CLASS object_class = given.required_number(CKA_CLASS);
  CK_ULONG subtype = 0;
  if (object_class == CKO_CERTIFICATE) {
    subtype = given.required_number(CKA_CERTIFICATE_TYPE);
  } else if (object_class == CKO_SECRET_KEY) {
    secret_key_type(given.required_number(CKA_KEY_TYPE));
  } else if (is_key(object_class) || object_class == CKO_DOMAIN_PARAMETERS) {
    subtype = given.required_number(CKA_KEY_TYPE);
  }
  const auto found = schemas().find({object_class, subtype});
  require(found != schemas().end(), CKR_ATTRIBUTE_VALUE_INVALID,
          "there is no object of this class and type");
  return found->second;
}

Schema::Schema(std::initializer_list<std::span<const Rule>> tables) {
  std::map<CK_ATTRIBUTE_TYPE, Rule> by_type;
  for (const Table table : tables) {
    for (const Rule& rule : table) by_type.insert_or_assign(rule.type, rule);
  }
  for (const auto& [type, rule] : by_type) {
    rules_.push_back(rule);
    if (auto initial = default_of(rule)) defaults_.set(std::move(*initial));
  }
}

const Rule* Schema::find(CK_ATTRIBUTE_TYPE type) const {
  const auto at =
      std::ranges::lower_bound(rules_, type, {}, [](const Rule& rule) { return rule.type; });
  return at != rules_.end() && at->type == type ? &*at : nullptr;
}

std::optional<Kind> kind_of(CK_ATTRIBUTE_TYPE type) {
  static const auto& kinds = *[] {
    auto* all = new std::map<CK_ATTRIBUTE_TYPE, Kind>;
    for (const auto& [key, schema] : schemas()) {
      for (const Rule& rule : schema.rules()) all->emplace(rule.type, rule.kind);
    }
    return all;
  }();
  const auto found = kinds.find(type);
  return found != kinds.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace qhsm
