#include "token/object.hpp"

#include "crypto/hash.hpp"
#include "object/key_attributes.hpp"
#include "object/schema.hpp"

namespace qhsm {

SecretBytes Object::material() const {
  const Shielded& source = key.private_part ? held : key.secret;
  require(!source.empty() || !holds_secret(object_class()), CKR_USER_NOT_LOGGED_IN,
          "key material needs a login");
  return source.empty() ? SecretBytes() : source.open();
}

SecretBytes encode(const HeldKey& key) {
  CborWriter out;
  write(out.array(3), key.public_key);
  return out.bytes(key.reference.expose()).bytes(key.padding_key.expose()).take_secret();
}

HeldKey decode_held_key(ByteView encoded) {
  CborReader in(encoded);
  in.array_of(3);
  HeldKey key{read_public_key(in), SecretBytes(in.bytes()), SecretBytes(in.bytes())};
  in.finish();
  return key;
}

std::shared_ptr<Object> make_object(Draft draft, KeyHolder* holder) {
  auto object = std::make_shared<Object>();
  object->attributes = std::move(draft.attributes);
  object->lease = std::move(draft.lease);
  Key& key = object->key;
  key.object_class = object->object_class();
  if (!is_key(key.object_class)) return object;
  key.type = object->attributes.required_number(CKA_KEY_TYPE);
  if (key.object_class == CKO_PUBLIC_KEY) {
    key.public_part = std::make_shared<PublicOperations>(public_key_in(object->attributes));
  } else if (draft.material.empty()) {
    return object;
  } else if (key.object_class == CKO_SECRET_KEY) {
    key.secret = Shielded(draft.material.expose());
  } else {
    require(holder != nullptr, CKR_USER_NOT_LOGGED_IN, "a private key needs a login");
    HeldKey held = decode_held_key(draft.material.expose());
    object->held = Shielded(draft.material.expose());
    key.private_part = holder->open(held);
    if (!held.padding_key.empty()) key.secret = Shielded(held.padding_key.expose());
    key.public_part = std::make_shared<PublicOperations>(std::move(held.public_key));
  }
  if (key.public_part) key.type = to_pkcs11(key.public_part->key().type);
  return object;
}

Draft draft_in(store::Record record) {
  CborReader in(record.attributes.expose());
  Draft draft{Attributes::read(in), std::move(record.secret)};
  in.finish();
  Attributes& attributes = draft.attributes;
  Schema::of(attributes).fill(attributes);
  attributes.set_flag(CKA_TOKEN, true).set_flag(CKA_PRIVATE, record.is_private);
  const CK_OBJECT_CLASS object_class = attributes.required_number(CKA_CLASS);
  require(holds_secret(object_class) == record.has_secret, CKR_DEVICE_ERROR,
          "a stored object is damaged: run `qhsm token check`");
  if (!record.written_with_login && attributes.has(CKA_TRUSTED)) {
    attributes.set_flag(CKA_TRUSTED, false);
  }
  if (!record.authenticated && object_class == CKO_PUBLIC_KEY) {
    checked_public_key(public_key_in(attributes));
  }
  return draft;
}

std::vector<Bytes> index_terms(const Attributes& attributes) {
  std::vector<Bytes> terms;
  for (const CK_ATTRIBUTE_TYPE type : {CKA_ID, CKA_LABEL, CKA_CLASS}) {
    const Attribute* attribute = attributes.find(type);
    if (attribute == nullptr || (type != CKA_CLASS && attribute->bytes().empty())) continue;
    CborWriter term;
    attribute->write(term);
    terms.push_back(term.to_bytes());
  }
  return terms;
}

Bytes key_term(const HeldKey& key) {
  Bytes term(digest_size(Hash::sha256));
  hmac(Hash::sha256, key.reference.expose(), bytes_of("qhsm key term"), term);
  return term;
}

RecordContent::RecordContent(const Draft& draft, bool vouch) {
  draft.attributes.write(attributes_);
  content_ = {.is_private = draft.attributes.flag(CKA_PRIVATE),
              .attributes = attributes_.view(),
              .secret = draft.material.expose(),
              .terms = index_terms(draft.attributes),
              .vouch = vouch};
  if (draft.attributes.number(CKA_CLASS) == CKO_PRIVATE_KEY && !draft.material.empty()) {
    content_.terms.push_back(key_term(decode_held_key(content_.secret)));
  }
}

}  // namespace qhsm
