#include "bench/subject.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

namespace qhsm::cli::bench {

void must(CK_RV rv, const char* what) {
  if (rv != CKR_OK) throw Error(rv, fmt::format("{} returned {:#x}", what, rv));
}

Template& Template::flag(CK_ATTRIBUTE_TYPE type, bool value) { return bytes(type, Bytes{value}); }

Template& Template::number(CK_ATTRIBUTE_TYPE type, CK_ULONG value) {
  return bytes(type, {reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
}

Template& Template::bytes(CK_ATTRIBUTE_TYPE type, ByteView value) {
  values_.emplace_back(type, to_bytes(value));
  return *this;
}

CK_ATTRIBUTE* Template::data() {
  native_.clear();
  for (auto& [type, value] : values_) native_.push_back({type, value.data(), value.size()});
  return native_.data();
}

Subject::Subject(const std::string& module, std::string token_label, SecretBytes pin)
    : token_label_(std::move(token_label)), pin_(std::move(pin)) {
  void* library = dlopen(module.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "C_GetFunctionList") : nullptr;
  if (entry == nullptr) {
    throw Error(CKR_FUNCTION_FAILED, fmt::format("cannot load the module: {}", dlerror()));
  }
  must(reinterpret_cast<CK_C_GetFunctionList>(entry)(&functions_), "C_GetFunctionList");
  start();
}

Subject::~Subject() { functions_->C_Finalize(nullptr); }

void Subject::start() {
  CK_C_INITIALIZE_ARGS threads{.flags = CKF_OS_LOCKING_OK};
  must(functions_->C_Initialize(&threads), "C_Initialize");
  CK_ULONG count = 0;
  must(functions_->C_GetSlotList(CK_TRUE, nullptr, &count), "C_GetSlotList");
  std::vector<CK_SLOT_ID> slots(count);
  must(functions_->C_GetSlotList(CK_TRUE, slots.data(), &count), "C_GetSlotList");
  const auto found = std::ranges::find_if(slots, [&](CK_SLOT_ID slot) {
    CK_TOKEN_INFO info{};
    return functions_->C_GetTokenInfo(slot, &info) == CKR_OK &&
           text_of(info.label) ==
               token_label_ + std::string(32 - std::min<std::size_t>(32, token_label_.size()), ' ');
  });
  if (found == slots.end()) {
    throw Error(CKR_TOKEN_NOT_PRESENT, fmt::format("the module has no token {}", token_label_));
  }
  slot_ = *found;
  session_ = open_session();
  must(functions_->C_Login(session_, CKU_USER, pin_.expose_for_write().data(), pin_.size()),
       "C_Login");
}

void Subject::restart() {
  must(functions_->C_Finalize(nullptr), "C_Finalize");
  start();
}

CK_SESSION_HANDLE Subject::open_session() const {
  CK_SESSION_HANDLE opened = CK_INVALID_HANDLE;
  must(functions_->C_OpenSession(slot_, CKF_SERIAL_SESSION | CKF_RW_SESSION, nullptr, nullptr,
                                 &opened),
       "C_OpenSession");
  return opened;
}

std::vector<CK_OBJECT_HANDLE> Subject::find(CK_SESSION_HANDLE session, Template wanted) const {
  must(functions_->C_FindObjectsInit(session, wanted.data(), wanted.size()), "C_FindObjectsInit");
  std::vector<CK_OBJECT_HANDLE> found;
  std::array<CK_OBJECT_HANDLE, 64> batch{};
  for (CK_ULONG count = batch.size(); count == batch.size();) {
    must(functions_->C_FindObjects(session, batch.data(), batch.size(), &count), "C_FindObjects");
    found.insert(found.end(), batch.data(), batch.data() + count);
  }
  must(functions_->C_FindObjectsFinal(session), "C_FindObjectsFinal");
  return found;
}

void Subject::destroy_labelled(std::string_view label) const {
  for (const CK_OBJECT_HANDLE object :
       find(session_, Template().bytes(CKA_LABEL, bytes_of(label)))) {
    must(functions_->C_DestroyObject(session_, object), "C_DestroyObject");
  }
}

}  // namespace qhsm::cli::bench
