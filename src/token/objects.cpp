#include "token/objects.hpp"

#include <algorithm>

#include "crypto/hedge.hpp"
#include "object/key_attributes.hpp"
#include "token/drafts.hpp"
#include "token/sharing.hpp"

namespace qhsm {
namespace {

bool is_private_key(const Attributes& object) {
  return object.number(CKA_CLASS) == CKO_PRIVATE_KEY;
}

void check_may_write(const Caller& caller, const Attributes& object) {
  const std::optional<Role> role = caller.token.role();
  const bool stored = object.flag(CKA_TOKEN);
  require(!stored || caller.read_write, CKR_SESSION_READ_ONLY, "the session is read-only");
  require(!object.flag(CKA_PRIVATE) || role == Role::user, CKR_USER_NOT_LOGGED_IN,
          "private objects need the user's login");
  const bool needs_master_key = stored && holds_secret(object.required_number(CKA_CLASS));
  require(role || !(needs_master_key || is_private_key(object)), CKR_USER_NOT_LOGGED_IN,
          "key material needs a login");
  require(!stored || !caller.token.store().read_only(), CKR_TOKEN_WRITE_PROTECTED,
          "the token's file or folder cannot be written");
}

struct Target {
  CK_OBJECT_HANDLE handle;
  std::shared_ptr<const Object> object;
  std::optional<store::RecordId> record;
};

std::vector<Target> writable_targets(const Caller& caller,
                                     std::span<const CK_OBJECT_HANDLE> handles) {
  std::vector<Target> targets;
  for (const CK_OBJECT_HANDLE handle : handles) {
    auto object = required_object(caller.token, handle);
    check_may_write(caller, object->attributes);
    const auto entry = caller.token.table().get(handle);
    require(entry.has_value(), CKR_OBJECT_HANDLE_INVALID, "the object has just been destroyed");
    targets.push_back({handle, std::move(object), entry->record});
  }
  return targets;
}

// Runs `change` in one transaction on each stored target as it is then: another process may have
// tightened its policy since it was cached.
void change_stored(Token& token, const std::vector<Target>& targets, auto change) {
  if (std::ranges::none_of(targets,
                           [](const Target& target) { return target.record.has_value(); })) {
    return;
  }
  token.store().write([&](store::Transaction& transaction) {
    for (const Target& target : targets) {
      if (!target.record) continue;
      std::optional<store::Record> record = transaction.read(*target.record);
      require(record.has_value(), CKR_OBJECT_HANDLE_INVALID, "the object has been destroyed");
      change(transaction, std::move(*record));
    }
  });
}

void check_destroyable(const Attributes& object) {
  require(object.flag(CKA_DESTROYABLE), CKR_ACTION_PROHIBITED, "the object is not destroyable");
}

// The backend's keys to which no stored object refers but those in `targets`.
std::vector<HeldKey> keys_losing_last_record(Token& token, const std::vector<Target>& targets) {
  std::set<store::RecordId> going;
  std::map<Bytes, HeldKey> keys;
  for (const Target& target : targets) {
    if (!target.record || !target.object->key.private_part) continue;
    going.insert(*target.record);
    HeldKey key = decode_held_key(target.object->material().expose());
    Bytes term = key_term(key);
    keys.emplace(std::move(term), std::move(key));
  }
  std::vector<HeldKey> last;
  for (auto& [term, key] : keys) {
    const store::Found users = token.store().find({&term, 1});
    if (users.damaged.empty() && std::ranges::includes(going, users.ids)) {
      last.push_back(std::move(key));
    }
  }
  return last;
}

struct Erased {
  store::RecordId record;
  bool was_vouched_for;
  Draft draft;
};

// The objects keep their handles in this process.
void put_back(Token& token, const std::vector<Erased>& erased) {
  std::vector<store::RecordId> records;
  token.store().write([&](store::Transaction& transaction) {
    for (const Erased& one : erased) {
      records.push_back(transaction.insert(RecordContent(one.draft, one.was_vouched_for).get()));
    }
  });
  for (std::size_t i = 0; i < erased.size(); ++i)
    token.table().rebind(erased[i].record, records[i]);
}

}  // namespace

std::shared_ptr<const Object> required_object(Token& token, CK_OBJECT_HANDLE handle,
                                              CK_RV invalid) {
  auto object = token.object(handle);
  require(object != nullptr, invalid, "no such object");
  return object;
}

Attributes admitted_template(const Caller& caller, Attributes given, Origin origin) {
  Token& token = caller.token;
  token.refresh();
  Attributes object = complete_template(std::move(given), origin, token.role() == Role::so);
  check_may_write(caller, object);
  if (is_private_key(object) && object.flag(CKA_EXTRACTABLE) && !token.backend()->can_export()) {
    require(origin == Origin::migrated, CKR_TEMPLATE_INCONSISTENT,
            "this token's backend cannot hold an extractable key");
    object.set_flag(CKA_EXTRACTABLE, false).set_flag(CKA_SENSITIVE, true);
  }
  return object;
}

Handles add_objects(const Caller& caller, std::vector<Draft> drafts) {
  Token& token = caller.token;
  const auto is_stored = [](const Draft& draft) { return draft.attributes.flag(CKA_TOKEN); };
  for (Draft& draft : drafts) {
    std::array<std::uint8_t, 16> unique{};
    random_bytes("object id", unique);
    draft.attributes.set_bytes(CKA_UNIQUE_ID, bytes_of(to_hex(unique)));
  }

  // All that can fail comes before the commit.
  std::vector<std::shared_ptr<const Object>> in_memory(drafts.size());
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    const Draft& draft = drafts[i];
    if (!is_stored(draft)) {
      in_memory[i] = token.build({draft.attributes, draft.material.clone(), draft.lease});
    }
  }
  std::vector<store::RecordId> records(drafts.size());
  if (std::ranges::any_of(drafts, is_stored)) {
    token.store().write([&](store::Transaction& transaction) {
      for (std::size_t i = 0; i < drafts.size(); ++i) {
        if (is_stored(drafts[i])) records[i] = transaction.insert(RecordContent(drafts[i]).get());
      }
      // If the commit fails it may still have reached the disk, so from here the key must stay.
      for (const Draft& draft : drafts) {
        if (draft.lease && is_stored(draft)) draft.lease->set_stored(true);
      }
    });
  }

  Handles handles;
  std::set<Bytes> changed_ids;
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    const Attributes& attributes = drafts[i].attributes;
    if (in_memory[i]) {
      handles.push_back(token.table().add(caller.session, std::move(in_memory[i])));
    } else {
      handles.push_back(token.table().reserve_stored(records[i], attributes.flag(CKA_PRIVATE)));
      changed_ids.insert(to_bytes(attributes.bytes(CKA_ID)));
    }
  }
  publish_keys(token, changed_ids);
  return handles;
}

Handles create_objects(const Caller& caller, std::vector<Attributes> templates, Origin origin) {
  for (Attributes& given : templates) given = admitted_template(caller, std::move(given), origin);
  std::vector<Draft> drafts;
  drafts.reserve(templates.size());
  for (Attributes& given : templates) {
    drafts.push_back(draft_from_template(caller.token, std::move(given)));
  }
  return add_objects(caller, std::move(drafts));
}

CK_OBJECT_HANDLE copy_object(const Caller& caller, CK_OBJECT_HANDLE handle,
                             const Attributes& changes) {
  Token& token = caller.token;
  const auto source = required_object(token, handle);
  std::vector<Draft> drafts(1);
  Draft& copy = drafts.front();
  copy.attributes = edited(source->attributes, changes, Edit::copy, token.role() == Role::so);
  check_may_write(caller, copy.attributes);
  // Before login, trust is only what the file claims, and the copy would carry it past the login.
  if (!token.role() && copy.attributes.has(CKA_TRUSTED))
    copy.attributes.set_flag(CKA_TRUSTED, false);
  copy.material = source->material();
  if (source->key.private_part) {
    const HeldKey key = decode_held_key(copy.material.expose());
    const bool was_stored = source->attributes.flag(CKA_TOKEN);
    copy.lease = token.leases().take(token.holder(), key, was_stored);
    if (!was_stored && copy.attributes.flag(CKA_TOKEN)) token.holder()->keep(key);
  }
  return add_objects(caller, std::move(drafts)).front();
}

void set_attributes(const Caller& caller, std::span<const CK_OBJECT_HANDLE> handles,
                    const Attributes& changes) {
  Token& token = caller.token;
  const std::vector<Target> targets = writable_targets(caller, handles);
  const bool by_officer = token.role() == Role::so;
  std::set<Bytes> changed_ids;
  change_stored(token, targets, [&](store::Transaction& transaction, store::Record record) {
    const store::RecordId id = record.id;
    const bool was_vouched_for = record.written_with_login;
    Draft draft = draft_in(std::move(record));
    changed_ids.insert(to_bytes(draft.attributes.bytes(CKA_ID)));
    draft.attributes = edited(std::move(draft.attributes), changes, Edit::set, by_officer);
    changed_ids.insert(to_bytes(draft.attributes.bytes(CKA_ID)));
    const bool vouch = was_vouched_for || draft.attributes.flag(CKA_TRUSTED);
    transaction.update(id, RecordContent(draft, vouch).get());
  });
  for (const Target& target : targets) {
    if (target.record) continue;
    const std::lock_guard lock(token.edit_mutex());
    const auto now = required_object(token, target.handle);
    Draft draft{edited(now->attributes, changes, Edit::set, by_officer), now->material(),
                now->lease};
    require(token.table().replace(target.handle, token.build(std::move(draft))),
            CKR_OBJECT_HANDLE_INVALID, "the object has been destroyed");
  }
  publish_keys(token, changed_ids);
}

void destroy_objects(const Caller& caller, std::span<const CK_OBJECT_HANDLE> handles) {
  Token& token = caller.token;
  const std::vector<Target> targets = writable_targets(caller, handles);
  for (const Target& target : targets) check_destroyable(target.object->attributes);

  // The store goes first: nodes cannot undo their part, and a failed call must leave a working key.
  const std::vector<HeldKey> ending = keys_losing_last_record(token, targets);
  std::vector<Erased> erased;
  change_stored(token, targets, [&](store::Transaction& transaction, store::Record record) {
    erased.push_back({record.id, record.written_with_login, draft_in(std::move(record))});
    check_destroyable(erased.back().draft.attributes);
    transaction.erase(erased.back().record);
  });
  std::vector<std::shared_ptr<KeyLease>> outliving;
  try {
    for (const HeldKey& key : ending) {
      if (auto lease = token.leases().find(key)) {
        outliving.push_back(std::move(lease));
      } else {
        token.holder()->destroy(key);
      }
    }
  } catch (const Error&) {
    put_back(token, erased);  // The key still works, so the caller must be able to try again.
    throw;
  }
  for (const auto& lease : outliving) lease->set_stored(false);

  std::set<Bytes> changed_ids;
  for (const Target& target : targets) {
    const bool was_there = token.table().remove(target.handle);
    require(was_there || target.record, CKR_OBJECT_HANDLE_INVALID, "the object has been destroyed");
    if (target.record) changed_ids.insert(to_bytes(target.object->attributes.bytes(CKA_ID)));
  }
  publish_keys(token, changed_ids);
}

void destroy_session_objects(Token& token, CK_SESSION_HANDLE session) {
  for (const CK_OBJECT_HANDLE handle : token.table().owned_by(session))
    token.table().remove(handle);
}

Attributes expose_whole_object(const Object& object) {
  Attributes whole = object.attributes;
  if (object.key.private_part) {
    whole.set_all(secret_attributes(object.key.private_part->reveal()));
  } else if (holds_secret(object.object_class())) {
    whole.set_bytes(CKA_VALUE, object.material().expose());
  }
  return whole;
}

}  // namespace qhsm
