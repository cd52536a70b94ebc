#include "admin/move_key.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "crypto/hedge.hpp"
#include "formats/certificate.hpp"
#include "object/key_attributes.hpp"

namespace qhsm::cli {
namespace {

// What a thief needs to get this key: the file and a PIN (0), also a device (1), or more (2).
int protection(Token& token, const Item& key) {
  const std::shared_ptr<Backend> backend = token.backend();
  if (key.is(CKO_PRIVATE_KEY) && !backend->can_export()) return 2;
  return backend->unlock_guard() != nullptr ? 1 : 0;
}

bool rsa_works(const Object& copy, const PublicOperations& original) {
  Bytes block(original.signature_size());
  random_bytes("proof of a moved key", MutableBytes(block).subspan(1));
  Bytes result(block.size());
  Bytes back(block.size());
  copy.key.private_part->rsa(policy_in(copy.attributes).sign ? KeyUse::sign : KeyUse::decrypt,
                             block, result);
  return original.rsa(result, back) && back == block;
}

bool signs(const Object& copy, const PublicOperations& original) {
  Bytes digest(32);
  random_bytes("proof of a moved key", digest);
  Bytes signature(original.signature_size());
  copy.key.private_part->sign({.data = digest}, signature);
  return original.verify({.data = digest}, signature);
}

bool works(const Object& copy, const Object& original) {
  if (!original.key.private_part) {
    return same_secret(copy.material().expose(), original.material().expose());
  }
  const PublicOperations& public_part = *original.key.public_part;
  const PublicKey& key = public_part.key();
  if (key.type == KeyType::rsa) return rsa_works(copy, public_part);
  const KeyPolicy policy = policy_in(copy.attributes);
  if (public_part.signature_size() != 0 && (policy.sign || !policy.agree)) {
    return signs(copy, public_part);
  }
  return same_secret(copy.key.private_part->agree(key.value).expose(),
                     original.key.private_part->agree(key.value).expose());
}

std::vector<Item> certificates_where(Token& token, CK_ATTRIBUTE_TYPE type, ByteView value) {
  return find_items(token, {Attribute::of_number(CKA_CLASS, CKO_CERTIFICATE),
                            Attribute::of_bytes(type, value)})
      .items;
}

// Other keys may need these too, so they are copied and not moved.
std::vector<Item> issuers_of(Token& token, const std::vector<Item>& companions) {
  std::vector<Item> chain = companions;
  std::set<std::string_view> names_followed;
  std::set<CK_OBJECT_HANDLE> taken;
  for (const Item& item : chain) taken.insert(item.handle);
  for (std::size_t i = 0; i < chain.size(); ++i) {
    const Attributes& certificate = chain[i].attributes();
    const ByteView issuer = certificate.bytes(CKA_ISSUER);
    // A self-signed certificate ends its chain, whatever other certificates have its subject.
    if (issuer.empty() || is_self_signed(certificate.bytes(CKA_VALUE))) continue;
    if (!names_followed.insert(text_of(issuer)).second) continue;
    for (Item& found : certificates_where(token, CKA_SUBJECT, issuer)) {
      if (taken.insert(found.handle).second) chain.push_back(std::move(found));
    }
  }
  return {chain.begin() + std::ssize(companions), chain.end()};
}

std::vector<Attributes> copies_of(Token& from, const StoredKey& key, Token& to) {
  std::vector<Attributes> copies{expose_whole_object(*key.main.object)};
  for (const Item& companion : key.companions) copies.push_back(companion.attributes());
  for (const Item& issuer : issuers_of(from, key.companions)) {
    if (certificates_where(to, CKA_VALUE, issuer.attributes().bytes(CKA_VALUE)).empty()) {
      copies.push_back(issuer.attributes());
    }
  }
  for (Attributes& copy : copies) {
    // Only the other token's SO may say what it trusts, and the key was not made there.
    copy.erase(CKA_TRUSTED);
    copy.erase(CKA_LOCAL);
    copy.erase(CKA_KEY_GEN_MECHANISM);
    copy.erase(CKA_DESTROYABLE);
  }
  return copies;
}

}  // namespace

void check_move(Token& from, const StoredKey& key, Token& to) {
  const Attributes& attributes = key.main.attributes();
  const std::string name = describe_object(attributes);
  const auto refuse = [&](const std::string& why) {
    throw std::runtime_error(fmt::format("cannot move {}: {}", name, why));
  };
  if (&from == &to) refuse("it is in that token already");
  if (from.store().read_only()) refuse("its token cannot be written, so it could not be deleted");
  for (const CK_OBJECT_HANDLE handle : key.own_handles()) {
    if (!required_object(from, handle)->attributes.flag(CKA_DESTROYABLE)) {
      refuse("it, its public half or its certificate may not be destroyed");
    }
  }
  if (key.main.is(CKO_PRIVATE_KEY) && !from.backend()->can_export()) {
    refuse(fmt::format("no key leaves this {} token", from.store().header().backend));
  }
  if (!key.main.is(CKO_PUBLIC_KEY) && !reveals_secrets(attributes) &&
      protection(to, key.main) < protection(from, key.main)) {
    refuse("it is not exportable, and the other token would protect it less");
  }
}

Attributes move_key(Token& from, const StoredKey& key, Token& to) {
  require_unused_name(to, key.main.attributes());
  const Handles copies = create_objects({to}, copies_of(from, key, to), Origin::migrated);
  std::shared_ptr<const Object> copy;
  try {
    copy = required_object(to, copies.front());
    if (!works(*copy, *key.main.object)) throw std::runtime_error("its result is wrong");
  } catch (const std::exception& error) {
    const std::string why =
        fmt::format("the copy failed its test, so the original stays: {}", error.what());
    try {
      destroy_objects({to}, copies);
    } catch (const std::exception&) {
      throw std::runtime_error(why + "; remove the copy with 'qhsm key delete'");
    }
    throw std::runtime_error(why);
  }
  try {
    destroy_objects({from}, key.own_handles());
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format(
        "the copy works, but the original could not be deleted: {}; use 'qhsm key delete'",
        error.what()));
  }
  return copy->attributes;
}

}  // namespace qhsm::cli
