#include "admin/key_kinds.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "framework/command.hpp"
#include "object/key_attributes.hpp"
#include "object/templates.hpp"

namespace qhsm::cli {
namespace {

struct Use {
  const char* name;
  CK_ATTRIBUTE_TYPE if_private;
  CK_ATTRIBUTE_TYPE if_public;
};
constexpr Use kUses[] = {{"sign", CKA_SIGN, CKA_VERIFY},
                         {"decrypt", CKA_DECRYPT, CKA_ENCRYPT},
                         {"derive", CKA_DERIVE, CKA_DERIVE},
                         {"wrap", CKA_UNWRAP, CKA_WRAP}};

CK_MECHANISM_TYPE generator_for(KeyType type) {
  if (type == KeyType::ec) return CKM_EC_KEY_PAIR_GEN;
  return type == KeyType::edwards ? CKM_EC_EDWARDS_KEY_PAIR_GEN : CKM_EC_MONTGOMERY_KEY_PAIR_GEN;
}

std::vector<KeyKind> make_kinds() {
  std::vector<KeyKind> kinds;
  for (const unsigned bits : {1024U, 2048U, 3072U, 4096U, 8192U}) {
    kinds.push_back({fmt::format("rsa{}", bits), CKK_RSA, CKM_RSA_PKCS_KEY_PAIR_GEN, bits});
  }
  for (const CurveInfo& info : all_curves()) {
    if (info.curve == Curve::none) continue;
    kinds.push_back(
        {std::string(info.name), to_pkcs11(info.type), generator_for(info.type), 0, info.curve});
  }
  const auto add_secret = [&](const std::string& name, CK_KEY_TYPE type,
                              CK_MECHANISM_TYPE generator, std::initializer_list<unsigned> sizes) {
    for (const unsigned bits : sizes) {
      const bool names_size = sizes.size() > 1 && bits != 0;
      kinds.push_back({names_size ? name + std::to_string(bits) : name, type, generator, bits,
                       Curve::none, true});
    }
  };
  add_secret("aes", CKK_AES, CKM_AES_KEY_GEN, {0, 128, 192, 256});
  add_secret("hmac", CKK_GENERIC_SECRET, CKM_GENERIC_SECRET_KEY_GEN, {0, 256, 384, 512});
  add_secret("chacha20", CKK_CHACHA20, CKM_CHACHA20_KEY_GEN, {256});
  add_secret("des3", CKK_DES3, CKM_DES3_KEY_GEN, {192});
  return kinds;
}

const std::vector<KeyKind>& kinds() {
  static const std::vector<KeyKind> all = make_kinds();
  return all;
}

std::vector<std::string> names_where(bool (*is_wanted)(const KeyKind&)) {
  std::vector<std::string> names;
  for (const KeyKind& kind : kinds()) {
    if (is_wanted(kind)) names.push_back(kind.name);
  }
  return names;
}

std::string secret_kind_name(const Attributes& key) {
  const CK_KEY_TYPE type = key.required_number(CKA_KEY_TYPE);
  const auto kind = std::ranges::find(kinds(), type, &KeyKind::type);
  if (kind != kinds().end() && kind->bits != 0) return kind->name;
  return fmt::format("{}{}", kind != kinds().end() ? kind->name : "secret",
                     8 * key.number(CKA_VALUE_LEN).value_or(0));
}

// An asymmetric key can have no other uses than its natural ones.
void require_possible(const char* use, CK_KEY_TYPE type) {
  const std::vector<std::string> possible = uses_of(complete_template(
      {Attribute::of_number(CKA_CLASS, CKO_PUBLIC_KEY), Attribute::of_number(CKA_KEY_TYPE, type)},
      Origin::computed, false));
  if (std::ranges::find(possible, use) != possible.end()) return;
  throw UsageError(
      fmt::format("a key of this type cannot {}; it can {}", use, fmt::join(possible, ", ")));
}

}  // namespace

const KeyKind& key_kind(std::string_view name) {
  const auto kind = std::ranges::find(kinds(), name, &KeyKind::name);
  if (kind == kinds().end()) throw std::runtime_error(fmt::format("no type of key is {}", name));
  return *kind;
}

std::vector<std::string> kinds_to_generate() {
  return names_where([](const KeyKind& kind) { return !kind.is_secret || kind.bits != 0; });
}

std::vector<std::string> secret_kinds() {
  return names_where([](const KeyKind& kind) { return kind.is_secret; });
}

std::string kind_name(const Attributes& key) {
  if (key.number(CKA_CLASS) == CKO_SECRET_KEY) return secret_kind_name(key);
  const PublicKey domain = domain_in(key);
  if (domain.curve != Curve::none) return std::string(curve_info(domain.curve).name);
  if (domain.type == KeyType::rsa) return fmt::format("rsa{}", bit_length(key.bytes(CKA_MODULUS)));
  return fmt::format("{}{}", domain.type == KeyType::dsa ? "dsa" : "dh",
                     bit_length(domain.modulus));
}

std::vector<std::string> all_uses() {
  std::vector<std::string> names;
  for (const Use& use : kUses) names.emplace_back(use.name);
  return names;
}

std::vector<std::string> uses_of(const Attributes& key) {
  std::vector<std::string> names;
  for (const Use& use : kUses) {
    if (key.flag(use.if_private) || key.flag(use.if_public)) names.emplace_back(use.name);
  }
  return names;
}

void allow_uses(Attributes& key, const std::vector<std::string>& uses) {
  const CK_OBJECT_CLASS object_class = key.required_number(CKA_CLASS);
  for (const Use& use : kUses) {
    if (std::ranges::find(uses, use.name) == uses.end()) continue;
    if (object_class != CKO_SECRET_KEY)
      require_possible(use.name, key.required_number(CKA_KEY_TYPE));
    if (object_class != CKO_PUBLIC_KEY) key.set_flag(use.if_private, true);
    if (object_class != CKO_PRIVATE_KEY) key.set_flag(use.if_public, true);
  }
}

}  // namespace qhsm::cli
