// Between a key's attributes and its numbers.
#pragma once

#include "crypto/keys.hpp"
#include "object/attributes.hpp"
#include "qhsm/backend.hpp"

namespace qhsm {

CK_KEY_TYPE to_pkcs11(KeyType type);
// If `type` is not a key pair's, the first gives none; the second throws
// CKR_ATTRIBUTE_VALUE_INVALID.
std::optional<KeyType> pair_type_of(CK_KEY_TYPE type);
KeyType from_pkcs11(CK_KEY_TYPE type);

// Read from a template or an object, unchecked. They throw CKR_TEMPLATE_INCOMPLETE.
PublicKey domain_in(const Attributes& attributes);
PublicKey public_key_in(const Attributes& attributes);
KeyPair key_pair_in(const Attributes& attributes);
KeySpec key_spec_in(const Attributes& public_template, const Attributes& private_template);

// Replaces the key material in a public key's, private key's or domain's `attributes` with the
// public numbers of `key`, in normal form. Throws CKR_TEMPLATE_INCONSISTENT if they describe
// another key.
void describe_key(Attributes& attributes, const PublicKey& key);

// The attributes that a sensitive key hides.
Attributes secret_attributes(const KeyPair& pair);

KeyPolicy policy_in(const Attributes& private_key);

}  // namespace qhsm
