// A key as its owner thinks of it: PKCS#11 keeps its halves and certificates as separate objects.
#pragma once

#include "token/objects.hpp"

namespace qhsm::cli {

struct Item {
  CK_OBJECT_HANDLE handle = CK_INVALID_HANDLE;
  std::shared_ptr<const Object> object;

  const Attributes& attributes() const { return object->attributes; }
  bool is(CK_OBJECT_CLASS object_class) const { return object->object_class() == object_class; }
  std::string label() const { return std::string(text_of(attributes().bytes(CKA_LABEL))); }
};

using Visit = std::function<void(const Item&)>;

// These give `visit` one match at a time, so that a large token is never all in memory. They return
// the number of objects that cannot be read, and so might have matched.
std::size_t visit_items(Token& token, const Attributes& wanted, const Visit& visit);
// Only keys. Public keys come last, and only those whose private half is not among the matches.
std::size_t visit_keys(Token& token, const Attributes& wanted, const Visit& visit);

struct Matches {
  std::vector<Item> items;
  std::size_t damaged = 0;
};
// All that visit_items gives.
Matches find_items(Token& token, const Attributes& wanted);

// A private key comes with the public keys and certificates that have its ID and public value.
struct StoredKey {
  Item main;
  std::vector<Item> companions;
  // Another private key object has the same ID and value, and needs the companions too.
  bool has_twin = false;

  // Throws for a secret key.
  const PublicKey& public_key() const;
  // The objects that are this key's alone.
  Handles own_handles() const;
};
StoredKey with_companions(Token& token, Item key);

// Throws if a key has the label or the ID: applications would not be able to tell the two apart.
// A lone public key does not stand in the way of its own private half.
void require_unused_name(Token& token, const Attributes& name,
                         const PublicKey* private_half_of = nullptr);

// Its CKA_LABEL and CKA_ID.
Attributes name_of(const Item& item);

// Adds to the audit log of a token that is logged in to.
void record_event(Token& token, std::string action, std::string detail);

// Only what may be shown of an object, for messages: "private key 'ca'".
std::string describe_object(const Attributes& object);

}  // namespace qhsm::cli
