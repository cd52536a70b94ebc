// The CLI's names for types of key and for their uses.
#pragma once

#include "crypto/keys.hpp"
#include "object/attributes.hpp"

namespace qhsm::cli {

struct KeyKind {
  std::string name;  // "rsa2048", "p256", "aes256".
  CK_KEY_TYPE type;
  CK_MECHANISM_TYPE generator;
  unsigned bits = 0;  // 0 for a curve, or for a secret key of whatever size its file has.
  Curve curve = Curve::none;
  bool is_secret = false;
};

const KeyKind& key_kind(std::string_view name);
std::vector<std::string> kinds_to_generate();
std::vector<std::string> secret_kinds();
std::string kind_name(const Attributes& key);

// "sign", "decrypt", "derive" and "wrap".
std::vector<std::string> all_uses();
std::vector<std::string> uses_of(const Attributes& key);
// For a key whose class and type are set. Throws UsageError for a use that the type cannot have.
void allow_uses(Attributes& key, const std::vector<std::string>& uses);

}  // namespace qhsm::cli
