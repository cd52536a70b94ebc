// Loading the module: its interfaces, initialisation and information.
#include <cstring>

#include "cryptoki/arguments.hpp"
#include "cryptoki/functions_v3.hpp"
#include "cryptoki/identity.hpp"
#include "cryptoki/library.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

CK_RV get_info(CK_INFO* out, CK_VERSION standard) {
  return guard([&] {
    Library::get();
    CK_INFO& info = required(out);
    info = {.cryptokiVersion = standard, .libraryVersion = kVersion};
    write_text(kManufacturer, info.manufacturerID);
    write_text("QuorumHSM PKCS#11 module", info.libraryDescription);
  });
}

// Each interface reports its own version.
template <CK_BYTE Major, CK_BYTE Minor>
constexpr CK_FUNCTION_LIST functions_v2() {
  return {{Major, Minor},
          C_Initialize,
          C_Finalize,
          [](CK_INFO* info) { return get_info(info, {Major, Minor}); },
          C_GetFunctionList,
          C_GetSlotList,
          C_GetSlotInfo,
          C_GetTokenInfo,
          C_GetMechanismList,
          C_GetMechanismInfo,
          C_InitToken,
          C_InitPIN,
          C_SetPIN,
          C_OpenSession,
          C_CloseSession,
          C_CloseAllSessions,
          C_GetSessionInfo,
          C_GetOperationState,
          C_SetOperationState,
          C_Login,
          C_Logout,
          C_CreateObject,
          C_CopyObject,
          C_DestroyObject,
          C_GetObjectSize,
          C_GetAttributeValue,
          C_SetAttributeValue,
          C_FindObjectsInit,
          C_FindObjects,
          C_FindObjectsFinal,
          C_EncryptInit,
          C_Encrypt,
          C_EncryptUpdate,
          C_EncryptFinal,
          C_DecryptInit,
          C_Decrypt,
          C_DecryptUpdate,
          C_DecryptFinal,
          C_DigestInit,
          C_Digest,
          C_DigestUpdate,
          C_DigestKey,
          C_DigestFinal,
          C_SignInit,
          C_Sign,
          C_SignUpdate,
          C_SignFinal,
          C_SignRecoverInit,
          C_SignRecover,
          C_VerifyInit,
          C_Verify,
          C_VerifyUpdate,
          C_VerifyFinal,
          C_VerifyRecoverInit,
          C_VerifyRecover,
          C_DigestEncryptUpdate,
          C_DecryptDigestUpdate,
          C_SignEncryptUpdate,
          C_DecryptVerifyUpdate,
          C_GenerateKey,
          C_GenerateKeyPair,
          C_WrapKey,
          C_UnwrapKey,
          C_DeriveKey,
          C_SeedRandom,
          C_GenerateRandom,
          C_GetFunctionStatus,
          C_CancelFunction,
          C_WaitForSlotEvent};
}

#define QHSM_ELEMENT(name) , name
constinit FunctionListV3 list_3_1{functions_v2<3, 1>() QHSM_FUNCTIONS_V3(QHSM_ELEMENT)};
constinit FunctionListV3 list_3_0{functions_v2<3, 0>() QHSM_FUNCTIONS_V3(QHSM_ELEMENT)};
constinit CK_FUNCTION_LIST list_2_40 = functions_v2<2, 40>();

constinit CK_UTF8CHAR standard_name[] = "PKCS 11";
// The first is the default.
constinit CK_INTERFACE interfaces[] = {
    {standard_name, &list_3_1, CKF_INTERFACE_FORK_SAFE},
    {standard_name, &list_3_0, CKF_INTERFACE_FORK_SAFE},
    {standard_name, &list_2_40, CKF_INTERFACE_FORK_SAFE},
};

// The module always uses the system's locks, so it only checks that the arguments make sense.
void check(const CK_C_INITIALIZE_ARGS& arguments) {
  const bool has_locks = arguments.CreateMutex != nullptr;
  require(arguments.pReserved == nullptr && (arguments.DestroyMutex != nullptr) == has_locks &&
              (arguments.LockMutex != nullptr) == has_locks &&
              (arguments.UnlockMutex != nullptr) == has_locks,
          CKR_ARGUMENTS_BAD, "pReserved is set, or only some of the mutex functions are");
}

}  // namespace

CK_RV C_Initialize(void* arguments) {
  return guard<ExclusiveScope>([&] {
    if (arguments != nullptr) check(*static_cast<CK_C_INITIALIZE_ARGS*>(arguments));
    Library::initialise();
  });
}

CK_RV C_Finalize(void* reserved) {
  return guard<ExclusiveScope>([&] {
    require(reserved == nullptr, CKR_ARGUMENTS_BAD, "pReserved is set");
    Library::finalise();
  });
}

CK_RV C_GetInfo(CK_INFO* info) { return get_info(info, list_2_40.version); }

CK_RV C_GetFunctionList(CK_FUNCTION_LIST** list) {
  return guard([&] { required(list) = &list_2_40; });
}

CK_RV C_GetInterfaceList(CK_INTERFACE* list, CK_ULONG* count) {
  return guard([&] { return write_list(interfaces, list, count); });
}

CK_RV C_GetInterface(CK_UTF8CHAR* name, CK_VERSION* version, CK_INTERFACE** out, CK_FLAGS flags) {
  const auto text = [](const CK_UTF8CHAR* utf8) { return reinterpret_cast<const char*>(utf8); };
  return guard([&] {
    auto* found = std::ranges::find_if(interfaces, [&](const CK_INTERFACE& interface) {
      return (name == nullptr || std::strcmp(text(name), text(interface.pInterfaceName)) == 0) &&
             (version == nullptr ||
              std::memcmp(version, interface.pFunctionList, sizeof *version) == 0) &&
             (interface.flags & flags) == flags;
    });
    require(found != std::end(interfaces), CKR_ARGUMENTS_BAD, "no such interface");
    required(out) = found;
  });
}
