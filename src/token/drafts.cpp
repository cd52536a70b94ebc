#include "token/drafts.hpp"

#include "crypto/hash.hpp"
#include "mechanism/mechanisms.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

// A template may state the check value, or ask for none with an empty one.
void set_check_value(Attributes& attributes, ByteView actual) {
  const Attribute* stated = attributes.find(CKA_CHECK_VALUE);
  if (stated == nullptr) {
    attributes.set_bytes(CKA_CHECK_VALUE, actual);
  } else if (!stated->bytes().empty() && !same_secret(stated->bytes(), actual)) {
    refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, CKA_CHECK_VALUE, "does not match the value");
  }
}

}  // namespace

Draft draft_from_template(Token& token, Attributes attributes) {
  switch (attributes.required_number(CKA_CLASS)) {
    case CKO_SECRET_KEY: {
      SecretBytes value(attributes.required_bytes(CKA_VALUE));
      return secret_key_draft(std::move(attributes), std::move(value), CKR_ATTRIBUTE_VALUE_INVALID);
    }
    case CKO_PRIVATE_KEY: {
      const KeyPair pair = checked_key_pair(key_pair_in(attributes));
      return imported_key_draft(token, std::move(attributes), pair);
    }
    case CKO_PUBLIC_KEY:
      describe_key(attributes, checked_public_key(public_key_in(attributes)));
      break;
    case CKO_DOMAIN_PARAMETERS:
      describe_key(attributes, domain_in(attributes));
      break;
    case CKO_CERTIFICATE:
      set_check_value(attributes,
                      ByteView(digest_of(Hash::sha1, attributes.bytes(CKA_VALUE))).first(3));
      break;
    default:
      break;
  }
  return {std::move(attributes)};
}

Draft secret_key_draft(Attributes attributes, SecretBytes value, CK_RV bad_size) {
  const SecretKeyType& type = secret_key_type(attributes.required_number(CKA_KEY_TYPE));
  require(type.allows(value.size()), bad_size, "a key of this type cannot have this length");
  attributes.erase(CKA_VALUE);
  attributes.agree(Attribute::of_number(CKA_VALUE_LEN, value.size()));
  set_check_value(attributes, check_value(type.type, value.expose()));
  return {std::move(attributes), std::move(value)};
}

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

Draft private_key_draft(Token& token, Attributes attributes, const HeldKey& key) {
  Draft draft{std::move(attributes), encode(key), token.leases().take(token.holder(), key, false)};
  describe_key(draft.attributes, key.public_key);
  return draft;
}

Draft imported_key_draft(Token& token, Attributes attributes, const KeyPair& pair) {
  describe_key(attributes, pair.public_key);  // Any conflict shows before the backend has the key.
  const HeldKey key = token.holder()->import(pair, policy_in(attributes));
  return private_key_draft(token, std::move(attributes), key);
}

}  // namespace qhsm
