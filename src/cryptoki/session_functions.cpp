// Sessions, logins and PINs.
#include "cryptoki/arguments.hpp"
#include "cryptoki/functions_v3.hpp"
#include "cryptoki/library.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

// There is no PIN pad, so a null PIN is never right.
ByteView pin_at(CK_UTF8CHAR* pin, CK_ULONG size) { return bytes_at(&required(pin), size); }

// One that no token can have is wrong without being read.
ByteView guess_at(CK_UTF8CHAR* pin, CK_ULONG size) {
  const ByteView guess = pin_at(pin, size);
  require(guess.size() <= kMaxPinSize, CKR_PIN_INCORRECT, "the PIN is too long");
  return guess;
}

std::optional<Role> role_now(Session& session) {
  session.token().refresh();
  return session.token().role();
}

CK_STATE state_of(Session& session) {
  const std::optional<Role> role = role_now(session);
  if (role == Role::so) return CKS_RW_SO_FUNCTIONS;
  if (role) return session.read_write ? CKS_RW_USER_FUNCTIONS : CKS_RO_USER_FUNCTIONS;
  return session.read_write ? CKS_RW_PUBLIC_SESSION : CKS_RO_PUBLIC_SESSION;
}

void log_in_for_key(Session& session, ByteView pin) {
  const auto awaits_pin = [](const Activity& activity) { return activity.permit.awaits_pin(); };
  auto* waiting = std::ranges::find_if(session.activities, awaits_pin);
  require(waiting != session.activities.end(), CKR_OPERATION_NOT_INITIALIZED,
          "no operation is waiting for a PIN");
  require(role_now(session) == Role::user, CKR_USER_NOT_LOGGED_IN, "the login has ended");
  session.token().verify_pin(Role::user, pin);
  waiting->permit.pin_given();
}

void log_in(Session& session, CK_USER_TYPE user, ByteView pin) {
  if (user == CKU_CONTEXT_SPECIFIC) return log_in_for_key(session, pin);
  require(user == CKU_USER || user == CKU_SO, CKR_USER_TYPE_INVALID, "no such type of user");
  const Role wanted = user == CKU_SO ? Role::so : Role::user;
  Slot& slot = *session.slot;
  const std::lock_guard lock(slot.mutex);
  const std::optional<Role> role = role_now(session);
  require(role != wanted, CKR_USER_ALREADY_LOGGED_IN, "this user is logged in already");
  require(!role, CKR_USER_ANOTHER_ALREADY_LOGGED_IN, "the other user is logged in");
  require(wanted == Role::user || slot.read_write_sessions == slot.sessions,
          CKR_SESSION_READ_ONLY_EXISTS, "the SO cannot log in while a read-only session is open");
  slot.token->login(wanted, pin);
}

void check_read_write(const Session& session) {
  require(session.read_write, CKR_SESSION_READ_ONLY, "the session is read-only");
}

CK_RV answer(CK_SESSION_HANDLE handle, CK_RV rv) {
  return in_session(handle, [&](Session&) { return rv; });
}

}  // namespace

CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/, CK_NOTIFY /*notify*/,
                    CK_SESSION_HANDLE* out) {
  return guard<CallScope, WipeScope::kShallow>([&] {
    Library& library = Library::get();
    const std::shared_ptr<Slot> chosen = library.slot(slot);
    require((flags & CKF_SERIAL_SESSION) != 0, CKR_SESSION_PARALLEL_NOT_SUPPORTED,
            "CKF_SERIAL_SESSION is not set");
    CK_SESSION_HANDLE& handle = required(out);
    handle = library.open_session(chosen, (flags & CKF_RW_SESSION) != 0);
  });
}

CK_RV C_CloseSession(CK_SESSION_HANDLE handle) {
  return guard<CallScope, WipeScope::kShallow>([&] { Library::get().close_session(handle); });
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  return guard([&] { Library::get().close_sessions(Library::get().slot(slot).get()); });
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO* info) {
  return in_session(handle, [&](Session& session) {
    required(info) = {.slotID = session.slot->id,
                      .state = state_of(session),
                      .flags = CKF_SERIAL_SESSION | (session.read_write ? CKF_RW_SESSION : 0)};
  });
}

CK_RV C_SessionCancel(CK_SESSION_HANDLE handle, CK_FLAGS flags) {
  return in_session(handle, [&](Session& session) {
    if ((flags & CKF_FIND_OBJECTS) != 0) session.search.reset();
    for (Activity& activity : session.activities) {
      if ((flags & activity.use) != 0) activity.end();
    }
  });
}

CK_RV C_Login(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR* pin, CK_ULONG size) {
  return in_session(handle, [&](Session& session) { log_in(session, user, guess_at(pin, size)); });
}

// A token has one user of each type, so the name does not matter.
CK_RV C_LoginUser(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR* pin, CK_ULONG size,
                  CK_UTF8CHAR* name, CK_ULONG name_size) {
  return in_session(handle, [&](Session& session) {
    bytes_at(name, name_size);
    log_in(session, user, guess_at(pin, size));
  });
}

CK_RV C_Logout(CK_SESSION_HANDLE handle) {
  return in_session(handle, [&](Session& session) {
    const std::lock_guard lock(session.slot->mutex);
    require(session.token().role().has_value(), CKR_USER_NOT_LOGGED_IN, "nobody is logged in");
    session.token().logout();
  });
}

CK_RV C_InitPIN(CK_SESSION_HANDLE handle, CK_UTF8CHAR* pin, CK_ULONG size) {
  return in_session(handle, [&](Session& session) {
    require(role_now(session) == Role::so, CKR_USER_NOT_LOGGED_IN,
            "only the SO sets the user's PIN");
    session.token().set_pin(Role::user, pin_at(pin, size));
  });
}

CK_RV C_SetPIN(CK_SESSION_HANDLE handle, CK_UTF8CHAR* old_pin, CK_ULONG old_size,
               CK_UTF8CHAR* new_pin, CK_ULONG new_size) {
  return in_session(handle, [&](Session& session) {
    check_read_write(session);
    session.token().change_pin(role_now(session).value_or(Role::user), guess_at(old_pin, old_size),
                               pin_at(new_pin, new_size));
  });
}

// A saved state would carry keys out of the token.
CK_RV C_GetOperationState(CK_SESSION_HANDLE handle, CK_BYTE*, CK_ULONG*) {
  return answer(handle, CKR_FUNCTION_NOT_SUPPORTED);
}

CK_RV C_SetOperationState(CK_SESSION_HANDLE handle, CK_BYTE*, CK_ULONG, CK_OBJECT_HANDLE,
                          CK_OBJECT_HANDLE) {
  return answer(handle, CKR_FUNCTION_NOT_SUPPORTED);
}

CK_RV C_GetFunctionStatus(CK_SESSION_HANDLE handle) {
  return answer(handle, CKR_FUNCTION_NOT_PARALLEL);
}

CK_RV C_CancelFunction(CK_SESSION_HANDLE handle) {
  return answer(handle, CKR_FUNCTION_NOT_PARALLEL);
}
