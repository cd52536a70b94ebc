// Creating, finding, changing and destroying a token's objects, under PKCS#11's rules of access.
// Only the user sees private objects. A call that names several objects is one transaction.
#pragma once

#include "object/templates.hpp"
#include "token/token.hpp"

namespace qhsm {

struct Caller {
  Token& token;
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;  // Owns the session objects that it makes.
  bool read_write = true;
};

using Handles = std::vector<CK_OBJECT_HANDLE>;

// Throws CKR_OBJECT_HANDLE_INVALID, or `invalid`.
std::shared_ptr<const Object> required_object(Token& token, CK_OBJECT_HANDLE handle,
                                              CK_RV invalid = CKR_OBJECT_HANDLE_INVALID);

// Every match, in order of creation. A damaged object might have matched, so it is listed too, and
// each use of its handle gives CKR_DEVICE_ERROR; but not when an intact one has the ID or label.
Handles find_objects(Token& token, const Attributes& wanted);

// C_CreateObject. With Origin::migrated the templates may state what only a token or its SO can,
// and a key that the backend cannot export becomes sensitive and unextractable.
Handles create_objects(const Caller& caller, std::vector<Attributes> templates,
                       Origin origin = Origin::created);
CK_OBJECT_HANDLE copy_object(const Caller& caller, CK_OBJECT_HANDLE handle,
                             const Attributes& changes);
void set_attributes(const Caller& caller, std::span<const CK_OBJECT_HANDLE> handles,
                    const Attributes& changes);
void destroy_objects(const Caller& caller, std::span<const CK_OBJECT_HANDLE> handles);
void destroy_session_objects(Token& token, CK_SESSION_HANDLE session);

// All of an object's attributes, key material included, WHATEVER its policy says: for a caller
// that has checked reveals_secrets(), or that moves it with create_objects(Origin::migrated).
// Throws CKR_KEY_UNEXTRACTABLE if the backend cannot give the key.
Attributes expose_whole_object(const Object& object);

// The steps of the calls above, and of making keys.
void check_may_write(const Caller& caller, const Attributes& object);
// The completed template, if this caller may add such an object.
Attributes admitted_template(const Caller& caller, Attributes given, Origin origin);
Handles add_objects(const Caller& caller, std::vector<Draft> drafts);
CK_OBJECT_HANDLE add_object(const Caller& caller, Draft draft);

}  // namespace qhsm
