#include "admin/stored_keys.hpp"

#include <fmt/core.h>

#include "crypto/hash.hpp"
#include "formats/certificate.hpp"

namespace qhsm::cli {
namespace {

bool is_about(const Item& item, const PublicKey& key) {
  if (item.object->key.public_part) return item.object->key.public_part->key() == key;
  if (!item.is(CKO_CERTIFICATE)) return false;
  try {
    return read_certificate(item.attributes().bytes(CKA_VALUE)).public_key == key;
  } catch (const std::runtime_error&) {
    return false;
  }
}

// The same for both halves of a pair.
Bytes pair_name(const Item& key) {
  return digest_of(Hash::sha256, concat({key.attributes().bytes(CKA_PUBLIC_KEY_INFO),
                                         key.attributes().bytes(CKA_ID)}));
}

// Returns how many are damaged.
std::size_t visit_handles(Token& token, const Handles& handles, const Visit& visit) {
  std::size_t damaged = 0;
  for (const CK_OBJECT_HANDLE handle : handles) {
    Item item{handle};
    try {
      item.object = token.object(handle);
    } catch (const Error& error) {
      if (error.rv() != CKR_DEVICE_ERROR) throw;
      ++damaged;
    }
    if (item.object) visit(item);
  }
  return damaged;
}

const char* noun_for(std::optional<CK_OBJECT_CLASS> object_class) {
  switch (object_class.value_or(CKO_VENDOR_DEFINED)) {
    case CKO_PRIVATE_KEY:
      return "private key";
    case CKO_PUBLIC_KEY:
      return "public key";
    case CKO_SECRET_KEY:
      return "secret key";
    case CKO_CERTIFICATE:
      return "certificate";
    default:
      return "object";
  }
}

}  // namespace

std::size_t visit_items(Token& token, const Attributes& wanted, const Visit& visit) {
  return visit_handles(token, find_objects(token, wanted), visit);
}

std::size_t visit_keys(Token& token, const Attributes& wanted, const Visit& visit) {
  std::set<Bytes> private_keys;
  std::vector<std::pair<Bytes, CK_OBJECT_HANDLE>> public_keys;
  const std::size_t damaged = visit_items(token, wanted, [&](const Item& item) {
    if (item.is(CKO_PUBLIC_KEY)) public_keys.emplace_back(pair_name(item), item.handle);
    if (item.is(CKO_PRIVATE_KEY)) private_keys.insert(pair_name(item));
    if (holds_secret(item.object->object_class())) visit(item);
  });
  Handles lone;
  for (const auto& [name, handle] : public_keys) {
    if (!private_keys.contains(name)) lone.push_back(handle);
  }
  return damaged + visit_handles(token, lone, visit);
}

Matches find_items(Token& token, const Attributes& wanted) {
  Matches found;
  found.damaged =
      visit_items(token, wanted, [&](const Item& item) { found.items.push_back(item); });
  return found;
}

const PublicKey& StoredKey::public_key() const {
  if (main.object->key.public_part) return main.object->key.public_part->key();
  throw std::runtime_error(describe_object(main.attributes()) + " has no public half");
}

Handles StoredKey::own_handles() const {
  Handles handles{main.handle};
  if (has_twin) return handles;
  for (const Item& companion : companions) handles.push_back(companion.handle);
  return handles;
}

StoredKey with_companions(Token& token, Item key) {
  StoredKey stored{.main = std::move(key)};
  if (!stored.main.is(CKO_PRIVATE_KEY)) return stored;
  const Attributes same_id{Attribute::of_bytes(CKA_ID, stored.main.attributes().bytes(CKA_ID))};
  visit_items(token, same_id, [&](const Item& item) {
    if (item.handle == stored.main.handle || !is_about(item, stored.public_key())) return;
    if (item.is(CKO_PRIVATE_KEY)) {
      stored.has_twin = true;
    } else {
      stored.companions.push_back(item);
    }
  });
  return stored;
}

void require_unused_name(Token& token, const Attributes& name, const PublicKey* private_half_of) {
  for (const CK_ATTRIBUTE_TYPE type : {CKA_LABEL, CKA_ID}) {
    const ByteView value = name.bytes(type);
    if (value.empty()) continue;
    visit_keys(token, {Attribute::of_bytes(type, value)}, [&](const Item& key) {
      if (key.is(CKO_PUBLIC_KEY) && private_half_of != nullptr && is_about(key, *private_half_of)) {
        return;
      }
      const std::string holder = describe_object(key.attributes());
      throw std::runtime_error(fmt::format(
          "token '{}' already has {}{}; choose another {}", token.store().header().label, holder,
          type == CKA_ID ? " with the ID " + to_hex(value) : "", type == CKA_ID ? "ID" : "label"));
    });
  }
}

Attributes name_of(const Item& item) {
  return {Attribute::of_bytes(CKA_LABEL, item.attributes().bytes(CKA_LABEL)),
          Attribute::of_bytes(CKA_ID, item.attributes().bytes(CKA_ID))};
}

void record_event(Token& token, std::string action, std::string detail) {
  const store::AuditEvent event{.action = std::move(action), .detail = std::move(detail)};
  token.store().write([&](store::Transaction& transaction) { transaction.audit(event); });
}

std::string describe_object(const Attributes& object) {
  const char* noun = noun_for(object.number(CKA_CLASS));
  const ByteView label = object.bytes(CKA_LABEL);
  if (!label.empty()) return fmt::format("{} '{}'", noun, text_of(label));
  return object.bytes(CKA_ID).empty() ? noun
                                      : fmt::format("{} {}", noun, to_hex(object.bytes(CKA_ID)));
}

}  // namespace qhsm::cli
