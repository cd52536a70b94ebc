// The functions and interfaces that PKCS#11 3.0 adds, for a system header that is 2.40.
#pragma once

#include "base/pkcs11.hpp"

#if CRYPTOKI_VERSION_MAJOR < 3

struct CK_INTERFACE {
  CK_UTF8CHAR* pInterfaceName;
  void* pFunctionList;
  CK_FLAGS flags;
};

extern "C" {
CK_RV C_GetInterfaceList(CK_INTERFACE*, CK_ULONG*);
CK_RV C_GetInterface(CK_UTF8CHAR*, CK_VERSION*, CK_INTERFACE**, CK_FLAGS);
CK_RV C_LoginUser(CK_SESSION_HANDLE, CK_USER_TYPE, CK_UTF8CHAR*, CK_ULONG, CK_UTF8CHAR*, CK_ULONG);
CK_RV C_SessionCancel(CK_SESSION_HANDLE, CK_FLAGS);
CK_RV C_MessageEncryptInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE);
CK_RV C_EncryptMessage(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG,
                       CK_BYTE*, CK_ULONG*);
CK_RV C_EncryptMessageBegin(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG);
CK_RV C_EncryptMessageNext(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*,
                           CK_ULONG*, CK_FLAGS);
CK_RV C_MessageEncryptFinal(CK_SESSION_HANDLE);
CK_RV C_MessageDecryptInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE);
CK_RV C_DecryptMessage(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG,
                       CK_BYTE*, CK_ULONG*);
CK_RV C_DecryptMessageBegin(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG);
CK_RV C_DecryptMessageNext(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*,
                           CK_ULONG*, CK_FLAGS);
CK_RV C_MessageDecryptFinal(CK_SESSION_HANDLE);
CK_RV C_MessageSignInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE);
CK_RV C_SignMessage(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG*);
CK_RV C_SignMessageBegin(CK_SESSION_HANDLE, void*, CK_ULONG);
CK_RV C_SignMessageNext(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*,
                        CK_ULONG*);
CK_RV C_MessageSignFinal(CK_SESSION_HANDLE);
CK_RV C_MessageVerifyInit(CK_SESSION_HANDLE, CK_MECHANISM*, CK_OBJECT_HANDLE);
CK_RV C_VerifyMessage(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*, CK_ULONG);
CK_RV C_VerifyMessageBegin(CK_SESSION_HANDLE, void*, CK_ULONG);
CK_RV C_VerifyMessageNext(CK_SESSION_HANDLE, void*, CK_ULONG, CK_BYTE*, CK_ULONG, CK_BYTE*,
                          CK_ULONG);
CK_RV C_MessageVerifyFinal(CK_SESSION_HANDLE);
}

#endif

// In the order of CK_FUNCTION_LIST_3_0, after the 2.40 functions.
// clang-format off
#define QHSM_FUNCTIONS_V3(X)                                                                     \
  X(C_GetInterfaceList) X(C_GetInterface) X(C_LoginUser) X(C_SessionCancel)                      \
  X(C_MessageEncryptInit) X(C_EncryptMessage) X(C_EncryptMessageBegin) X(C_EncryptMessageNext)   \
  X(C_MessageEncryptFinal) X(C_MessageDecryptInit) X(C_DecryptMessage) X(C_DecryptMessageBegin)  \
  X(C_DecryptMessageNext) X(C_MessageDecryptFinal) X(C_MessageSignInit) X(C_SignMessage)         \
  X(C_SignMessageBegin) X(C_SignMessageNext) X(C_MessageSignFinal) X(C_MessageVerifyInit)        \
  X(C_VerifyMessage) X(C_VerifyMessageBegin) X(C_VerifyMessageNext) X(C_MessageVerifyFinal)
// clang-format on

namespace qhsm {

// The layout of CK_FUNCTION_LIST_3_0.
struct FunctionListV3 : CK_FUNCTION_LIST {
#define QHSM_MEMBER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  QHSM_FUNCTIONS_V3(QHSM_MEMBER)
#undef QHSM_MEMBER
};

}  // namespace qhsm
