// The constants and parameter blocks of PKCS#11 3.x that a 2.40 system header lacks.
#pragma once

#include <p11-kit/pkcs11.h>

#if CRYPTOKI_VERSION_MAJOR < 3

inline constexpr CK_OBJECT_CLASS CKO_PROFILE = 0x9;
inline constexpr CK_ATTRIBUTE_TYPE CKA_UNIQUE_ID = 0x4;
inline constexpr CK_ATTRIBUTE_TYPE CKA_PROFILE_ID = 0x601;

inline constexpr CK_ULONG CKP_BASELINE_PROVIDER = 1;
inline constexpr CK_ULONG CKP_EXTENDED_PROVIDER = 2;
inline constexpr CK_ULONG CKP_AUTHENTICATION_TOKEN = 3;
inline constexpr CK_ULONG CKP_PUBLIC_CERTIFICATES_TOKEN = 4;

inline constexpr CK_KEY_TYPE CKK_CHACHA20 = 0x33;
inline constexpr CK_KEY_TYPE CKK_SHA3_224_HMAC = 0x36;
inline constexpr CK_KEY_TYPE CKK_SHA3_256_HMAC = 0x37;
inline constexpr CK_KEY_TYPE CKK_SHA3_384_HMAC = 0x38;
inline constexpr CK_KEY_TYPE CKK_SHA3_512_HMAC = 0x39;
inline constexpr CK_KEY_TYPE CKK_EC_MONTGOMERY = 0x41;
inline constexpr CK_KEY_TYPE CKK_HKDF = 0x42;

inline constexpr CK_FLAGS CKF_MESSAGE_ENCRYPT = 0x2;
inline constexpr CK_FLAGS CKF_MESSAGE_DECRYPT = 0x4;
inline constexpr CK_FLAGS CKF_MESSAGE_SIGN = 0x8;
inline constexpr CK_FLAGS CKF_MESSAGE_VERIFY = 0x10;
inline constexpr CK_FLAGS CKF_FIND_OBJECTS = 0x40;
inline constexpr CK_FLAGS CKF_END_OF_MESSAGE = 0x1;
inline constexpr CK_FLAGS CKF_INTERFACE_FORK_SAFE = 0x1;

inline constexpr CK_RV CKR_AEAD_DECRYPT_FAILED = 0x42;

#endif
