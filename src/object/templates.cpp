#include "object/templates.hpp"

#include <algorithm>

#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

constexpr CK_ATTRIBUTE_TYPE kUses[] = {CKA_SIGN,    CKA_VERIFY,       CKA_ENCRYPT,
                                       CKA_DECRYPT, CKA_WRAP,         CKA_UNWRAP,
                                       CKA_DERIVE,  CKA_SIGN_RECOVER, CKA_VERIFY_RECOVER};

// A secret key does not wrap unless asked to: one that also decrypts gives away what it wraps.
bool is_natural_use(CK_ATTRIBUTE_TYPE use, CK_OBJECT_CLASS object_class, CK_KEY_TYPE type) {
  const bool signs = use == CKA_SIGN || use == CKA_VERIFY;
  const bool encrypts = use == CKA_ENCRYPT || use == CKA_DECRYPT;
  const bool derives = use == CKA_DERIVE;
  if (object_class == CKO_SECRET_KEY) {
    if (type == CKK_HKDF) return derives;
    return signs ||
           (secret_key_type(type).is_cipher ? encrypts : derives && type == CKK_GENERIC_SECRET);
  }
  switch (type) {
    case CKK_RSA:
      return !derives;
    case CKK_EC:
      return signs || derives;
    case CKK_DH:
    case CKK_EC_MONTGOMERY:
      return derives;
    default:
      return signs;
  }
}

void add_natural_uses(Attributes& key, const Schema& schema) {
  if (std::ranges::any_of(kUses, [&](CK_ATTRIBUTE_TYPE use) { return key.flag(use); })) return;
  const CK_OBJECT_CLASS object_class = key.required_number(CKA_CLASS);
  const CK_KEY_TYPE type = key.required_number(CKA_KEY_TYPE);
  for (const CK_ATTRIBUTE_TYPE use : kUses) {
    if (schema.find(use) != nullptr && !key.has(use)) {
      key.set_flag(use, is_natural_use(use, object_class, type));
    }
  }
}

bool is_valid_value(const Attribute& attribute) {
  switch (attribute.type()) {
    case CKA_START_DATE:
    case CKA_END_DATE:
      return attribute.bytes().empty() || attribute.bytes().size() == sizeof(CK_DATE);
    case CKA_CERTIFICATE_CATEGORY:
    case CKA_JAVA_MIDP_SECURITY_DOMAIN:
      return attribute.number() <= 3;
    default:
      return true;
  }
}

// The checks that hold however an attribute arrives.
const Rule& rule_for(const Attribute& attribute, const Schema& schema) {
  const Rule* rule = schema.find(attribute.type());
  if (rule == nullptr) {
    refuse_attribute(CKR_ATTRIBUTE_TYPE_INVALID, attribute.type(), "is not one of this object's");
  }
  if (rule->kind != attribute.kind() || !is_valid_value(attribute)) {
    refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, attribute.type(), "has an invalid value");
  }
  return *rule;
}

void check_supplied(const Attribute& attribute, const Rule& rule, Origin origin, bool by_officer) {
  if (origin == Origin::migrated) return;
  if (rule.supply == Supply::by_token) {
    refuse_attribute(CKR_ATTRIBUTE_READ_ONLY, rule.type, "is set only by the token");
  }
  if (rule.change == Change::by_officer && attribute.flag() && !by_officer) {
    refuse_attribute(CKR_ATTRIBUTE_READ_ONLY, rule.type, "is set only by the security officer");
  }
  // An empty list reads as no restriction, which is the opposite of what its author could mean.
  if (rule.type == CKA_ALLOWED_MECHANISMS && attribute.is_empty_list()) {
    refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, rule.type, "is empty: leave it out to allow all");
  }
  const bool is_key_material = rule.supply == Supply::material || rule.supply == Supply::secret;
  if (is_key_material && origin == Origin::computed) {
    refuse_attribute(CKR_TEMPLATE_INCONSISTENT, rule.type, "comes from the mechanism");
  }
}

bool may_change(const Attribute* from, const Attribute& to, Change change, Edit edit,
                bool by_officer) {
  if (from == nullptr) return false;
  const bool same = *from == to;
  const bool in_copy = edit == Edit::copy;
  switch (change) {
    case Change::freely:
      return true;
    case Change::to_true:
      return same || to.flag();
    case Change::to_false:
      return same || !to.flag();
    case Change::in_copy:
      return in_copy;
    case Change::to_false_in_copy:
      return in_copy && (same || !to.flag());
    case Change::once:
      return same || from->is_empty_list();
    case Change::by_officer:
      return same || !to.flag() || by_officer;
    default:  // A copy's template often restates fixed values.
      return in_copy && same;
  }
}

void check_consistent(const Attributes& object) {
  require(!object.flag(CKA_ALWAYS_AUTHENTICATE) || object.flag(CKA_PRIVATE),
          CKR_TEMPLATE_INCONSISTENT, "a key that always authenticates must be private");
}

}  // namespace

Attributes complete_template(Attributes given, Origin origin, bool by_officer) {
  const Schema& schema = Schema::of(given);
  const CK_OBJECT_CLASS object_class = given.required_number(CKA_CLASS);
  require(object_class != CKO_PROFILE, CKR_ATTRIBUTE_VALUE_INVALID, "profiles are the token's own");
  for (const Attribute& attribute : given) {
    check_supplied(attribute, rule_for(attribute, schema), origin, by_officer);
  }
  for (const Rule& rule : schema.rules()) {
    if (rule.supply == Supply::required && !given.has(rule.type)) {
      refuse_attribute(CKR_TEMPLATE_INCOMPLETE, rule.type, "is missing");
    }
  }
  if (is_key(object_class)) add_natural_uses(given, schema);
  schema.fill(given);
  check_consistent(given);
  return given;
}

Attributes edited(Attributes current, const Attributes& changes, Edit edit, bool by_officer) {
  require(current.flag(edit == Edit::copy ? CKA_COPYABLE : CKA_MODIFIABLE), CKR_ACTION_PROHIBITED,
          edit == Edit::copy ? "the object is not copyable" : "the object is not modifiable");
  const Schema& schema = Schema::of(current);
  const bool modifiable = current.flag(CKA_MODIFIABLE);
  const bool was_trusted = current.flag(CKA_TRUSTED);
  for (const Attribute& change : changes) {
    const Rule& rule = rule_for(change, schema);
    const Attribute* from = current.find(rule.type);
    const bool gains_use =
        std::ranges::count(kUses, rule.type) != 0 && change.flag() && !current.flag(rule.type);
    const bool sheds_trust =
        rule.type == CKA_TRUSTED && !change.flag() && current.number(CKA_CLASS) == CKO_SECRET_KEY;
    // A copy of an unmodifiable key must not do more than the key. A trusted key that gained
    // CKA_DECRYPT, even after shedding its trust, would give away every key that only it may wrap.
    const bool locked =
        (gains_use && !modifiable) || ((gains_use || sheds_trust) && was_trusted && !by_officer);
    if (locked || !may_change(from, change, rule.change, edit, by_officer)) {
      refuse_attribute(CKR_ATTRIBUTE_READ_ONLY, rule.type, "cannot be changed in this way");
    }
    current.set(change);
  }
  check_consistent(current);
  return current;
}

bool reveals_secrets(const Attributes& key) {
  return !key.flag(CKA_SENSITIVE) && key.flag(CKA_EXTRACTABLE);
}

}  // namespace qhsm
