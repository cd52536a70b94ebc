// From a completed template and its key material to an object that can be added.
#pragma once

#include "object/templates.hpp"
#include "token/token.hpp"

namespace qhsm {

inline Attributes& agree_number(Attributes& given, CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  return given.agree(Attribute::of_number(type, number));
}

// The material is in the template.
Draft draft_from_template(Token& token, Attributes attributes);

// Throws `bad_size` if the key type does not allow the value's length.
Draft secret_key_draft(Attributes attributes, SecretBytes value, CK_RV bad_size);

// The length that a secret key's template or type fixes, if either does.
std::optional<std::size_t> wanted_size(const Attributes& key, CK_RV bad_size);
// For a value that was generated or derived, and so needs its parity set.
Draft computed_secret_draft(Attributes key, SecretBytes value);

// If the draft is dropped, the backend's key is destroyed with it.
Draft private_key_draft(Token& token, Attributes attributes, const HeldKey& key);
Draft imported_key_draft(Token& token, Attributes attributes, const KeyPair& pair);

}  // namespace qhsm
