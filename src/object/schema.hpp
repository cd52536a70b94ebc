// Which attributes each kind of object has, who supplies them and how they may change.
#pragma once

#include "object/attributes.hpp"

namespace qhsm {

enum class Supply : std::uint8_t {
  optional,  // It has a default.
  required,
  domain,    // Describes a key: a template may state it, and the key must agree.
  material,  // A key's public numbers: only C_CreateObject may state them.
  secret,    // The same for its secret numbers, which are never kept as attributes.
  by_token,
};

enum class Change : std::uint8_t {
  never,
  freely,
  to_true,
  to_false,
  in_copy,           // C_CopyObject may choose it.
  to_false_in_copy,  // C_CopyObject may clear it.
  once,              // While it is empty.
  by_officer,        // Only the SO may make it true.
};

struct Rule {
  CK_ATTRIBUTE_TYPE type;
  Kind kind;
  Supply supply = Supply::optional;
  Change change = Change::never;
  CK_ULONG initial = 0;  // The default of a flag or a number.
};

class Schema {
 public:
  // By CKA_CLASS, and CKA_KEY_TYPE or CKA_CERTIFICATE_TYPE. Throws CKR_TEMPLATE_INCOMPLETE if they
  // are missing, and CKR_ATTRIBUTE_VALUE_INVALID if there is no such kind of object.
  static const Schema& of(const Attributes& attributes);

  // A later table's row replaces an earlier one's.
  explicit Schema(std::initializer_list<std::span<const Rule>> tables);

  const Rule* find(CK_ATTRIBUTE_TYPE type) const;
  std::span<const Rule> rules() const { return rules_; }
  // Gives each attribute that has a default, and is missing, its default.
  void fill(Attributes& attributes) const { attributes.set_missing(defaults_); }

 private:
  std::vector<Rule> rules_;
  Attributes defaults_;
};

// None if no object has this attribute.
std::optional<Kind> kind_of(CK_ATTRIBUTE_TYPE type);

inline bool holds_secret(CK_OBJECT_CLASS object_class) {
  return object_class == CKO_PRIVATE_KEY || object_class == CKO_SECRET_KEY;
}

inline bool is_key(CK_OBJECT_CLASS object_class) {
  return holds_secret(object_class) || object_class == CKO_PUBLIC_KEY;
}

}  // namespace qhsm
