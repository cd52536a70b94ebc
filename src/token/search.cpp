#include <algorithm>

#include "base/log.hpp"
#include "token/objects.hpp"
#include "token/sharing.hpp"

namespace qhsm {
namespace {

bool names_an_object(const Attributes& wanted) {
  return !wanted.bytes(CKA_ID).empty() || !wanted.bytes(CKA_LABEL).empty();
}

// Most searches name only what is indexed. They read no record, however large the token is.
Handles certain_matches(Token& token, const store::Found& found) {
  Handles handles;
  for (const store::Match& match : found.matches) {
    if (match.is_private && token.role() != Role::user) continue;
    handles.push_back(token.table().reserve_stored(match.id, match.is_private));
  }
  return handles;
}

Handles compared_matches(Token& token, store::Found found, const Attributes& wanted,
                         Freshness now) {
  Handles handles;
  Handles unproved;
  for (const store::RecordId id : found.ids()) {
    try {
      const auto [handle, object] = token.stored_object(id, now);
      if (!object || !object->attributes.matches(wanted)) continue;
      (object->is_authenticated ? handles : unproved).push_back(handle);
    } catch (const Error& error) {
      if (error.rv() == CKR_USER_NOT_LOGGED_IN || error.rv() == CKR_DEVICE_REMOVED) throw;
      log(Severity::error, error.what());
      found.damaged.push_back(id);
    }
  }
  // A planted object never comes before a genuine one, nor stands in for one that has been lost.
  if (found.damaged.empty() || !token.role()) {
    handles.insert(handles.end(), unproved.begin(), unproved.end());
  }
  if (found.damaged.empty()) return handles;
  log(Severity::error, "the token has damaged objects: run `qhsm token check`");
  if (handles.empty() || !names_an_object(wanted)) {
    for (const store::RecordId id : found.damaged) {
      handles.push_back(token.table().reserve_stored(id, false));
    }
  }
  return handles;
}

Handles find_stored(Token& token, const Attributes& wanted, Freshness now) {
  const std::vector<Bytes> terms = index_terms(wanted);
  store::Found found = token.store().find(terms);
  const bool is_settled = terms.size() + (wanted.has(CKA_TOKEN) ? 1 : 0) == wanted.size() &&
                          found.damaged.empty() &&
                          std::ranges::all_of(found.matches, &store::Match::is_certain);
  return is_settled ? certain_matches(token, found)
                    : compared_matches(token, std::move(found), wanted, now);
}

}  // namespace

Handles find_objects(Token& token, const Attributes& wanted) {
  const Freshness now = token.refresh();
  const bool may_be_stored = !wanted.has(CKA_TOKEN) || wanted.flag(CKA_TOKEN);
  Handles handles = may_be_stored ? find_stored(token, wanted, now) : Handles();
  Handles in_memory = token.table().find_in_memory(wanted);
  const bool is_answered = names_an_object(wanted) && !(handles.empty() && in_memory.empty());
  if (may_be_stored && !is_answered && fetch_shared_keys(token)) {
    in_memory = token.table().find_in_memory(wanted);
  }
  // Applications that list or delete "everything" do not expect profile objects.
  const bool wants_profiles = wanted.has(CKA_CLASS) || wanted.has(CKA_PROFILE_ID);
  std::ranges::sort(in_memory);
  for (const CK_OBJECT_HANDLE handle : in_memory) {
    const auto entry = token.table().get(handle);
    if (entry && (wants_profiles || entry->owner != ObjectTable::kToken) &&
        (!entry->is_private || token.role() == Role::user)) {
      handles.push_back(handle);
    }
  }
  return handles;
}

}  // namespace qhsm
