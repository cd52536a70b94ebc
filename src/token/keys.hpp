// Using keys under their policy attributes, and making new ones with mechanisms.
#pragma once

#include "token/objects.hpp"

namespace qhsm {

// Throws CKR_USER_NOT_LOGGED_IN if the key can be seen without login, but not used.
void check_material(const Token& token, const Key& key);

// The key object, if its attributes allow `mechanism` and `use`, such as CKA_SIGN. The caller
// enforces CKA_ALWAYS_AUTHENTICATE.
std::shared_ptr<const Object> usable_key(Token& token, CK_OBJECT_HANDLE handle,
                                         CK_ATTRIBUTE_TYPE use, CK_MECHANISM_TYPE mechanism);

// The same for unwrapping and deriving, which leave no moment for a context-specific login.
std::shared_ptr<const Object> key_for_one_step(Token& token, CK_OBJECT_HANDLE handle,
                                               CK_ATTRIBUTE_TYPE use, const CK_MECHANISM& how);

// The key's wrap, unwrap or derive template; empty if it has none.
Attributes template_in(const Object& key, CK_ATTRIBUTE_TYPE type);

// For begin_operation and its like.
inline std::shared_ptr<const Key> key_of(std::shared_ptr<const Object> object) {
  const Key* key = &object->key;
  return {std::move(object), key};
}

// A secret key, or domain parameters.
CK_OBJECT_HANDLE generate_key(const Caller& caller, const CK_MECHANISM& mechanism,
                              Attributes given);

struct KeyPairHandles {
  CK_OBJECT_HANDLE public_key;
  CK_OBJECT_HANDLE private_key;
};
KeyPairHandles generate_key_pair(const Caller& caller, const CK_MECHANISM& mechanism,
                                 Attributes public_template, Attributes private_template);

Bytes wrap_key(Token& token, const CK_MECHANISM& mechanism, CK_OBJECT_HANDLE wrapping,
               CK_OBJECT_HANDLE wrapped);
CK_OBJECT_HANDLE unwrap_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE unwrapping, ByteView wrapped, Attributes given);
CK_OBJECT_HANDLE derive_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE base, Attributes given);

}  // namespace qhsm
