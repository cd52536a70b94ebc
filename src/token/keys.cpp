#include "token/keys.hpp"

#include <algorithm>

#include "mechanism/mechanisms.hpp"

namespace qhsm {
namespace {

CK_RV invalid_handle_for(CK_ATTRIBUTE_TYPE use) {
  constexpr CK_RV kUnwrappingKeyHandleInvalid = 0xF0;  // p11-kit's header lacks it.
  if (use == CKA_WRAP) return CKR_WRAPPING_KEY_HANDLE_INVALID;
  return use == CKA_UNWRAP ? kUnwrappingKeyHandleInvalid : CKR_KEY_HANDLE_INVALID;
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
  const Attribute& allowed = *object->attributes.find(CKA_ALLOWED_MECHANISMS);
  require(allowed.is_empty_list() || std::ranges::count(allowed.mechanisms(), mechanism) != 0,
          CKR_MECHANISM_INVALID, "the mechanism is not among the key's allowed ones");
  check_material(token, key);
  return object;
}

std::shared_ptr<const Object> key_for_one_step(Token& token, CK_OBJECT_HANDLE handle,
                                               CK_ATTRIBUTE_TYPE use, const CK_MECHANISM& how) {
  auto key = usable_key(token, handle, use, how.mechanism);
  require(!key->attributes.flag(CKA_ALWAYS_AUTHENTICATE), CKR_USER_NOT_LOGGED_IN,
          "a key that always authenticates cannot unwrap or derive");
  return key;
}

Attributes template_in(const Object& key, CK_ATTRIBUTE_TYPE type) {
  const Attribute* attribute = key.attributes.find(type);
  return attribute != nullptr ? attribute->attributes() : Attributes();
}

}  // namespace qhsm
