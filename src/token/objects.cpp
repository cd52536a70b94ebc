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

}  // namespace

std::shared_ptr<const Object> required_object(Token& token, CK_OBJECT_HANDLE handle,
                                              CK_RV invalid) {
  auto object = token.object(handle);
  require(object != nullptr, invalid, "no such object");
  return object;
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

CK_OBJECT_HANDLE add_object(const Caller& caller, Draft draft) {
  std::vector<Draft> drafts;
  drafts.push_back(std::move(draft));
  return add_objects(caller, std::move(drafts)).front();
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
  Draft copy;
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
  return add_object(caller, std::move(copy));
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
