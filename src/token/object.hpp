// An object in memory, and its form in the store.
#pragma once

#include "object/attributes.hpp"
#include "object/key.hpp"
#include "store/record.hpp"

namespace qhsm {

class KeyLease;

// Immutable: a change makes a new one.
struct Object {
  Attributes attributes;  // Never key material.
  // For a key class. A stored secret or private key has no material before login.
  Key key;
  Shielded held;  // A private key's HeldKey.
  std::uint64_t revision = 0;
  // Stored, and proved to have been written under a login. Anyone who can write the file can add a
  // public object that is not.
  bool is_authenticated = false;
  std::shared_ptr<KeyLease> lease;  // For a private key that is a session object.

  CK_OBJECT_CLASS object_class() const { return attributes.required_number(CKA_CLASS); }
  // As in a Draft.
  SecretBytes material() const;
};

// An object that has passed every check, and is about to be added.
struct Draft {
  Attributes attributes;
  SecretBytes material;  // A secret key's value, or a private key's encoded HeldKey.
  std::shared_ptr<KeyLease> lease;
};

SecretBytes encode(const HeldKey& key);
HeldKey decode_held_key(ByteView encoded);

// `holder` is needed for a private key that has its material.
std::shared_ptr<Object> make_object(Draft draft, KeyHolder* holder);

// A record that was written without login can never pass for a trusted object or hold a key.
Draft draft_in(store::Record record);

// What the store indexes: ID, label and class. Those of a search template narrow the search.
std::vector<Bytes> index_terms(const Attributes& attributes);
// Is the same for every object that refers to one key of the backend.
Bytes key_term(const HeldKey& key);

// Holds what a store::Content points to.
class RecordContent {
 public:
  explicit RecordContent(const Draft& draft, bool vouch = true);
  const store::Content& get() const { return content_; }

 private:
  CborWriter attributes_;
  store::Content content_;
};

}  // namespace qhsm
