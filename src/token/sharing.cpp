#include "token/sharing.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "object/key_attributes.hpp"
#include "object/templates.hpp"

namespace qhsm {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxCompanions = 16;

bool is_sharing(Token& token) {
  return token.role() == Role::user && token.holder()->shares_keys();
}

bool is_companion(const Attributes& object) {
  return object.number(CKA_CLASS) == CKO_PUBLIC_KEY || object.number(CKA_CLASS) == CKO_CERTIFICATE;
}

bool belongs_with(const Object& companion, const Object& key) {
  return !companion.key.public_part ||
         companion.key.public_part->key() == key.key.public_part->key();
}

void publish(Token& token, ByteView id) {
  // A key with no ID is not published: nothing would name it, or tie it to its companions.
  if (id.empty()) return;
  const Attributes wanted{Attribute::of_bytes(CKA_ID, id)};
  const Freshness now = token.refresh();
  std::vector<std::shared_ptr<const Object>> family;
  for (const store::RecordId record : token.store().find(index_terms(wanted)).ids()) {
    auto object = token.stored_object(record, now).second;
    if (object && object->is_authenticated && object->attributes.matches(wanted)) {
      family.push_back(std::move(object));
    }
  }
  for (const auto& key : family) {
    if (!key->key.private_part) continue;
    std::vector<const Attributes*> described{&key->attributes};
    for (const auto& other : family) {
      if (is_companion(other->attributes) && belongs_with(*other, *key)) {
        described.push_back(&other->attributes);
      }
    }
    if (described.size() > kMaxCompanions + 1) {
      log(Severity::warning, "other hosts see only a key's first 16 public keys and certificates");
      described.resize(kMaxCompanions + 1);
    }
    CborWriter description;
    description.array(described.size());
    for (const Attributes* attributes : described) attributes->write(description);
    token.holder()->describe(decode_held_key(key->material().expose()), description.view());
  }
}

// Another machine wrote the description, so it is checked like a template.
std::vector<Draft> drafts_of(const SharedKey& shared) {
  CborReader in(shared.description);
  const std::size_t count = in.array();
  require(count <= kMaxCompanions + 1, CKR_DEVICE_ERROR, "a shared key has too many objects");
  std::vector<Draft> drafts(count);
  for (Draft& draft : drafts) {
    Attributes& object = draft.attributes;
    object = complete_template(Attributes::read(in), Origin::migrated, false);
    if (is_companion(object)) {
      object.set_flag(CKA_TRUSTED, false);
    } else {
      require(object.number(CKA_CLASS) == CKO_PRIVATE_KEY, CKR_DEVICE_ERROR,
              "a shared key has an object of the wrong class");
      draft.material = encode(shared.key);
    }
    if (object.number(CKA_CLASS) != CKO_CERTIFICATE) describe_key(object, shared.key.public_key);
    for (const CK_ATTRIBUTE_TYPE type : {CKA_MODIFIABLE, CKA_COPYABLE, CKA_DESTROYABLE}) {
      object.set_flag(type, false);
    }
    object.set_flag(CKA_TOKEN, true);
  }
  in.finish();
  return drafts;
}

void show(Token& token, const std::vector<SharedKey>& keys) {
  ObjectTable& table = token.table();
  const std::lock_guard lock(token.edit_mutex());
  // An object keeps its handle for as long as it is shared.
  std::map<Bytes, CK_OBJECT_HANDLE> shown;
  std::set<CK_OBJECT_HANDLE> withdrawn;
  for (const CK_OBJECT_HANDLE handle : table.owned_by(ObjectTable::kOtherClients)) {
    if (const auto entry = table.get(handle)) {
      shown.emplace(to_bytes(entry->object->attributes.bytes(CKA_UNIQUE_ID)), handle);
      withdrawn.insert(handle);
    }
  }
  for (const SharedKey& key : keys) {
    if (key.description.empty()) continue;
    try {
      for (Draft& draft : drafts_of(key)) {
        // Bound to the key, so that one client's description cannot take over another's handle.
        const Bytes unique = concat({bytes_of(to_hex(key_term(key.key)).substr(0, 32)),
                                     draft.attributes.bytes(CKA_UNIQUE_ID)});
        draft.attributes.set_bytes(CKA_UNIQUE_ID, unique);
        CK_OBJECT_HANDLE& handle = shown[unique];
        withdrawn.erase(handle);
        const auto entry = table.get(handle);
        if (!entry) {
          handle = table.add(ObjectTable::kOtherClients, token.build(std::move(draft)));
        } else if (entry->object->attributes != draft.attributes) {
          table.replace(handle, token.build(std::move(draft)));
        }
      }
    } catch (const Error& error) {
      log(Severity::warning, std::string("a shared key is left out: ") + error.what());
    }
  }
  for (const CK_OBJECT_HANDLE handle : withdrawn) table.remove(handle);
}

}  // namespace

void publish_keys(Token& token, const std::set<Bytes>& ids) try {
  if (ids.empty() || !is_sharing(token)) return;
  for (const Bytes& id : ids) publish(token, id);
} catch (const Error& error) {
  log(Severity::warning, std::string("other hosts will not see this change: ") + error.what());
}

bool fetch_shared_keys(Token& token) try {
  const auto now = std::chrono::steady_clock::now();
  if (now < token.next_sharing().load() || !is_sharing(token)) return false;
  show(token, token.holder()->shared_keys());
  token.next_sharing() = std::chrono::steady_clock::now() + 1s;
  return true;
} catch (const Error& error) {
  // Searches for the token's own keys must not each wait for nodes that are down.
  token.next_sharing() = std::chrono::steady_clock::now() + 10s;
  log(Severity::warning, std::string("cannot list other hosts' keys: ") + error.what());
  return false;
}

}  // namespace qhsm
