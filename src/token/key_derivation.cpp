// C_DeriveKey, and what a derived key inherits.
#include "mechanism/mechanisms.hpp"
#include "object/secret_key_types.hpp"
#include "token/drafts.hpp"
#include "token/keys.hpp"

namespace qhsm {
namespace {

// Rules that a key with the same value, but a template of the caller's, would be free of.
bool has_rules_of_its_own(const Attributes& key) {
  const auto has_template = [&](CK_ATTRIBUTE_TYPE type) {
    return key.has(type) && !key.find(type)->is_empty_list();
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

}  // namespace

CK_OBJECT_HANDLE derive_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE base, Attributes given) {
  std::vector<std::shared_ptr<const Object>> parents;
  const auto lookup = [&](CK_OBJECT_HANDLE handle) {
    return key_of(
        parents.emplace_back(key_for_one_step(caller.token, handle, CKA_DERIVE, mechanism)));
  };
  auto base_key = lookup(base);
  const Attributes demanded = template_in(*parents.front(), CKA_DERIVE_TEMPLATE);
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
