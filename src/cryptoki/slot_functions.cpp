// Slots, tokens and their mechanisms.
#include <cstring>

#include "cryptoki/arguments.hpp"
#include "cryptoki/identity.hpp"
#include "cryptoki/library.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

CK_FLAGS flags_of(const store::Header& header) {
  CK_FLAGS flags = CKF_TOKEN_INITIALIZED;
  if (header.has_user) flags |= CKF_USER_PIN_INITIALIZED;
  if (header.wrong_tries != 0) flags |= CKF_USER_PIN_COUNT_LOW;
  if (header.wrong_tries + 1 == header.settings.pin_try_limit) flags |= CKF_USER_PIN_FINAL_TRY;
  if (header.user_locked()) flags |= CKF_USER_PIN_LOCKED;
  return flags;
}

CK_TOKEN_INFO token_info(Slot& slot) {
  CK_TOKEN_INFO info{
      .flags = CKF_RNG | CKF_LOGIN_REQUIRED | CKF_DUAL_CRYPTO_OPERATIONS,
      .ulMaxSessionCount = CK_EFFECTIVELY_INFINITE,
      .ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE,
      .ulMaxPinLen = kMaxPinSize,
      .ulMinPinLen = kMinPinSize,
      .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .hardwareVersion = kVersion,
      .firmwareVersion = kVersion,
  };
  store::Header header;
  if (slot.token) {
    header = slot.token->store().header();
    info.flags |= flags_of(header);
    if (slot.token->store().read_only()) info.flags |= CKF_WRITE_PROTECTED;
  }
  write_text(header.label, info.label);
  write_text(kManufacturer, info.manufacturerID);
  write_text("qhsm", info.model);
  write_text(header.serial, info.serialNumber);
  write_text("", info.utcTime);
  const std::lock_guard lock(slot.mutex);
  info.ulSessionCount = slot.sessions;
  info.ulRwSessionCount = slot.read_write_sessions;
  return info;
}

// The field is padded with spaces, but some callers pass a C string.
std::string_view label_at(const CK_UTF8CHAR* field) {
  const auto* text = reinterpret_cast<const char*>(&required(field));
  const std::string_view label(text, strnlen(text, kMaxLabelSize));
  return label.substr(0, label.find_last_not_of(' ') + 1);
}

}  // namespace

CK_RV C_GetSlotList(CK_BBOOL /*with_token*/, CK_SLOT_ID* list, CK_ULONG* count) {
  // The list may change only when its length is asked for (section 5.5).
  return guard([&] { return write_list(Library::get().slot_ids(list == nullptr), list, count); });
}

CK_RV C_GetSlotInfo(CK_SLOT_ID id, CK_SLOT_INFO* out) {
  return guard([&] {
    Library::get().slot(id);
    CK_SLOT_INFO& info = required(out);
    info = {.flags = CKF_TOKEN_PRESENT, .hardwareVersion = kVersion, .firmwareVersion = kVersion};
    write_text("QuorumHSM slot " + std::to_string(id), info.slotDescription);
    write_text(kManufacturer, info.manufacturerID);
  });
}

CK_RV C_GetTokenInfo(CK_SLOT_ID id, CK_TOKEN_INFO* info) {
  return guard([&] { required(info) = token_info(*Library::get().slot(id)); });
}

CK_RV C_WaitForSlotEvent(CK_FLAGS flags, CK_SLOT_ID* id, void* reserved) {
  return guard([&] {
    Library::get();
    require(id != nullptr && reserved == nullptr, CKR_ARGUMENTS_BAD, "a pointer is wrong");
    // No token is removable, so a wait would never end.
    return (flags & CKF_DONT_BLOCK) != 0 ? CKR_NO_EVENT : CKR_FUNCTION_NOT_SUPPORTED;
  });
}

CK_RV C_GetMechanismList(CK_SLOT_ID id, CK_MECHANISM_TYPE* list, CK_ULONG* count) {
  return guard([&] {
    Library& library = Library::get();
    return write_list(offered_mechanisms(*library.backend_of(*library.slot(id))), list, count);
  });
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID id, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO* out) {
  return guard([&] {
    Library& library = Library::get();
    const std::shared_ptr<Slot> slot = library.slot(id);
    CK_MECHANISM_INFO& info = required(out);
    info = mechanism_info(type, *library.backend_of(*slot));
  });
}

CK_RV C_InitToken(CK_SLOT_ID id, CK_UTF8CHAR* pin, CK_ULONG pin_size, CK_UTF8CHAR* label) {
  return guard([&] {
    Library& library = Library::get();
    const std::shared_ptr<Slot> slot = library.slot(id);
    const ByteView so_pin = bytes_at(&required(pin), pin_size);
    if (!slot->token) return library.create_token(id, so_pin, label_at(label));
    const std::lock_guard lock(slot->mutex);
    require(slot->sessions == 0, CKR_SESSION_EXISTS, "the token has open sessions");
    slot->token->reinitialise(so_pin, label_at(label));
  });
}
