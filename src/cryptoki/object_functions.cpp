// Objects and their attributes.
#include "cryptoki/arguments.hpp"
#include "cryptoki/library.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

// Fills in what it can, and returns the first problem.
CK_RV read_attributes(const Object& object, std::span<CK_ATTRIBUTE> wanted) {
  std::optional<Attributes> with_secrets;
  CK_RV first_problem = CKR_OK;
  for (CK_ATTRIBUTE& out : wanted) {
    const Attribute* attribute = object.attributes.find(out.type);
    CK_RV rv = CKR_ATTRIBUTE_TYPE_INVALID;
    const Rule* rule =
        attribute == nullptr ? Schema::of(object.attributes).find(out.type) : nullptr;
    if (rule != nullptr && rule->supply == Supply::secret) {
      rv = CKR_ATTRIBUTE_SENSITIVE;
      const bool has_material = object.key.private_part || !object.key.secret.empty();
      if (has_material && reveals_secrets(object.attributes)) {
        if (!with_secrets) with_secrets = expose_whole_object(object);
        attribute = with_secrets->find(out.type);
      }
    }
    if (attribute != nullptr) {
      rv = write_attribute(*attribute, out);
    } else {
      out.ulValueLen = CK_UNAVAILABLE_INFORMATION;
    }
    if (first_problem == CKR_OK) first_problem = rv;
  }
  return first_problem;
}

Search& search_of(Session& session) {
  require(session.search.has_value(), CKR_OPERATION_NOT_INITIALIZED, "no search has begun");
  return *session.search;
}

}  // namespace

CK_RV C_CreateObject(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* attributes, CK_ULONG count,
                     CK_OBJECT_HANDLE* out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& created = required(out);
    std::vector<Attributes> templates;
    templates.push_back(template_at(attributes, count));
    created = create_objects(session.caller(), std::move(templates)).front();
  });
}

CK_RV C_CopyObject(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* changes,
                   CK_ULONG count, CK_OBJECT_HANDLE* out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& copy = required(out);
    copy = copy_object(session.caller(), object, template_at(changes, count));
  });
}

CK_RV C_DestroyObject(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object) {
  return in_session(handle,
                    [&](Session& session) { destroy_objects(session.caller(), {&object, 1}); });
}

CK_RV C_GetObjectSize(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ULONG* size) {
  return in_session(handle, [&](Session& session) {
    const auto found = required_object(session.token(), object);
    CborWriter encoded;
    found->attributes.write(encoded);
    required(size) = encoded.view().size() + found->held.size() + found->key.secret.size();
  });
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* wanted,
                          CK_ULONG count) {
  return in_session(handle, [&](Session& session) {
    return read_attributes(*required_object(session.token(), object), array_at(wanted, count));
  });
}

CK_RV C_SetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* changes,
                          CK_ULONG count) {
  return in_session(handle, [&](Session& session) {
    set_attributes(session.caller(), {&object, 1}, template_at(changes, count));
  });
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* wanted, CK_ULONG count) {
  return in_session(handle, [&](Session& session) {
    require(!session.search, CKR_OPERATION_ACTIVE, "a search is in progress");
    session.search = {find_objects(session.token(), template_at(wanted, count))};
  });
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE* objects, CK_ULONG room,
                    CK_ULONG* count) {
  return in_operation(handle, [&](Session& session) {
    Search& search = search_of(session);
    const auto rest = std::span(search.found).subspan(search.given);
    required(count) = std::min(room, rest.size());
    std::ranges::copy(rest.first(*count), &required(objects));
    search.given += *count;
  });
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle) {
  return in_operation(handle, [&](Session& session) {
    search_of(session);
    session.search.reset();
  });
}
