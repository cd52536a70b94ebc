// Changing and destroying objects.
#include <algorithm>

#include "token/objects.hpp"
#include "token/sharing.hpp"

namespace qhsm {
namespace {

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
    if (users.damaged.empty() && std::ranges::includes(going, users.ids())) {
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
    const auto changed = token.build(
        {edited(now->attributes, changes, Edit::set, by_officer), now->material(), now->lease});
    changed->key.nonces = now->key.nonces;
    require(token.table().replace(target.handle, changed), CKR_OBJECT_HANDLE_INVALID,
            "the object has been destroyed");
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
    put_back(token, erased);  // The key may still work, so the caller must be able to retry.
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

}  // namespace qhsm
