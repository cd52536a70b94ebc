// The one validator of templates, for creating, generating, unwrapping, deriving, copying, setting.
#pragma once

#include "object/schema.hpp"

namespace qhsm {

enum class Origin : std::uint8_t {
  created,   // The template holds the key.
  computed,  // Generated, unwrapped or derived.
  migrated,  // Like created, from another token, whose record of the key's past is kept.
};

// Checks a new object's template, which must name its class and type, and adds the defaults.
// A key's uses follow one rule: a template that turns any on gets only those, and one that turns
// none on gets those of the key's natural uses that it does not turn off.
Attributes complete_template(Attributes given, Origin origin, bool by_officer);

enum class Edit : std::uint8_t { set, copy };

// `current` after C_SetAttributeValue or C_CopyObject.
Attributes edited(Attributes current, const Attributes& changes, Edit edit, bool by_officer);

// Whether C_GetAttributeValue may show the key's secret numbers.
bool reveals_secrets(const Attributes& key);

}  // namespace qhsm
