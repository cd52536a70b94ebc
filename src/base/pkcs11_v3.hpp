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
inline constexpr CK_KEY_TYPE CKK_SHA512_224_HMAC = 0x43;
inline constexpr CK_KEY_TYPE CKK_SHA512_256_HMAC = 0x44;

inline constexpr CK_FLAGS CKF_MESSAGE_ENCRYPT = 0x2;
inline constexpr CK_FLAGS CKF_MESSAGE_DECRYPT = 0x4;
inline constexpr CK_FLAGS CKF_MESSAGE_SIGN = 0x8;
inline constexpr CK_FLAGS CKF_MESSAGE_VERIFY = 0x10;
inline constexpr CK_FLAGS CKF_MULTI_MESSAGE = 0x20;
inline constexpr CK_FLAGS CKF_FIND_OBJECTS = 0x40;
inline constexpr CK_FLAGS CKF_EC_CURVENAME = 0x4000000;
inline constexpr CK_FLAGS CKF_END_OF_MESSAGE = 0x1;
inline constexpr CK_FLAGS CKF_INTERFACE_FORK_SAFE = 0x1;

inline constexpr CK_RV CKR_AEAD_DECRYPT_FAILED = 0x42;
inline constexpr CK_RV CKR_OPERATION_CANCEL_FAILED = 0x202;

inline constexpr CK_MECHANISM_TYPE CKM_DSA_SHA3_224 = 0x18;
inline constexpr CK_MECHANISM_TYPE CKM_DSA_SHA3_256 = 0x19;
inline constexpr CK_MECHANISM_TYPE CKM_DSA_SHA3_384 = 0x1A;
inline constexpr CK_MECHANISM_TYPE CKM_DSA_SHA3_512 = 0x1B;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_RSA_PKCS = 0x60;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_RSA_PKCS = 0x61;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_RSA_PKCS = 0x62;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_RSA_PKCS_PSS = 0x63;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_RSA_PKCS_PSS = 0x64;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_RSA_PKCS_PSS = 0x65;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_RSA_PKCS = 0x66;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_RSA_PKCS_PSS = 0x67;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256 = 0x2B0;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_HMAC = 0x2B1;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_HMAC_GENERAL = 0x2B2;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_KEY_GEN = 0x2B3;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224 = 0x2B5;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_HMAC = 0x2B6;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_HMAC_GENERAL = 0x2B7;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_KEY_GEN = 0x2B8;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384 = 0x2C0;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_HMAC = 0x2C1;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_HMAC_GENERAL = 0x2C2;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_KEY_GEN = 0x2C3;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512 = 0x2D0;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_HMAC = 0x2D1;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_HMAC_GENERAL = 0x2D2;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_KEY_GEN = 0x2D3;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_256_KEY_DERIVATION = 0x397;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_224_KEY_DERIVATION = 0x398;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_384_KEY_DERIVATION = 0x399;
inline constexpr CK_MECHANISM_TYPE CKM_SHA3_512_KEY_DERIVATION = 0x39A;
inline constexpr CK_MECHANISM_TYPE CKM_ECDSA_SHA3_224 = 0x1047;
inline constexpr CK_MECHANISM_TYPE CKM_ECDSA_SHA3_256 = 0x1048;
inline constexpr CK_MECHANISM_TYPE CKM_ECDSA_SHA3_384 = 0x1049;
inline constexpr CK_MECHANISM_TYPE CKM_ECDSA_SHA3_512 = 0x104A;
inline constexpr CK_MECHANISM_TYPE CKM_EC_MONTGOMERY_KEY_PAIR_GEN = 0x1056;
inline constexpr CK_MECHANISM_TYPE CKM_CHACHA20_KEY_GEN = 0x1225;
inline constexpr CK_MECHANISM_TYPE CKM_AES_KEY_WRAP_KWP = 0x210B;
inline constexpr CK_MECHANISM_TYPE CKM_AES_KEY_WRAP_PKCS7 = 0x210C;
inline constexpr CK_MECHANISM_TYPE CKM_SHA_1_KEY_GEN = 0x4003;
inline constexpr CK_MECHANISM_TYPE CKM_SHA224_KEY_GEN = 0x4004;
inline constexpr CK_MECHANISM_TYPE CKM_SHA256_KEY_GEN = 0x4005;
inline constexpr CK_MECHANISM_TYPE CKM_SHA384_KEY_GEN = 0x4006;
inline constexpr CK_MECHANISM_TYPE CKM_SHA512_KEY_GEN = 0x4007;
inline constexpr CK_MECHANISM_TYPE CKM_SHA512_224_KEY_GEN = 0x4008;
inline constexpr CK_MECHANISM_TYPE CKM_SHA512_256_KEY_GEN = 0x4009;
inline constexpr CK_MECHANISM_TYPE CKM_CHACHA20_POLY1305 = 0x4021;
inline constexpr CK_MECHANISM_TYPE CKM_HKDF_DERIVE = 0x402A;
inline constexpr CK_MECHANISM_TYPE CKM_HKDF_KEY_GEN = 0x402C;

inline constexpr CK_ULONG CKG_MGF1_SHA3_224 = 6;
inline constexpr CK_ULONG CKG_MGF1_SHA3_256 = 7;
inline constexpr CK_ULONG CKG_MGF1_SHA3_384 = 8;
inline constexpr CK_ULONG CKG_MGF1_SHA3_512 = 9;

inline constexpr CK_ULONG CKD_SHA3_224_KDF = 0xA;
inline constexpr CK_ULONG CKD_SHA3_256_KDF = 0xB;
inline constexpr CK_ULONG CKD_SHA3_384_KDF = 0xC;
inline constexpr CK_ULONG CKD_SHA3_512_KDF = 0xD;
inline constexpr CK_ULONG CKD_SHA1_KDF_SP800 = 0xE;
inline constexpr CK_ULONG CKD_SHA224_KDF_SP800 = 0xF;
inline constexpr CK_ULONG CKD_SHA256_KDF_SP800 = 0x10;
inline constexpr CK_ULONG CKD_SHA384_KDF_SP800 = 0x11;
inline constexpr CK_ULONG CKD_SHA512_KDF_SP800 = 0x12;
inline constexpr CK_ULONG CKD_SHA3_224_KDF_SP800 = 0x13;
inline constexpr CK_ULONG CKD_SHA3_256_KDF_SP800 = 0x14;
inline constexpr CK_ULONG CKD_SHA3_384_KDF_SP800 = 0x15;
inline constexpr CK_ULONG CKD_SHA3_512_KDF_SP800 = 0x16;

inline constexpr CK_ULONG CKG_NO_GENERATE = 0;
inline constexpr CK_ULONG CKG_GENERATE = 1;
inline constexpr CK_ULONG CKG_GENERATE_COUNTER = 2;
inline constexpr CK_ULONG CKG_GENERATE_RANDOM = 3;
inline constexpr CK_ULONG CKG_GENERATE_COUNTER_XOR = 4;

inline constexpr CK_ULONG CKF_HKDF_SALT_NULL = 1;
inline constexpr CK_ULONG CKF_HKDF_SALT_DATA = 2;
inline constexpr CK_ULONG CKF_HKDF_SALT_KEY = 4;

inline constexpr CK_ULONG CKZ_SALT_SPECIFIED = 1;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA1 = 1;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA224 = 3;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA256 = 4;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA384 = 5;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA512 = 6;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA512_224 = 7;
inline constexpr CK_ULONG CKP_PKCS5_PBKD2_HMAC_SHA512_256 = 8;

struct CK_CCM_PARAMS {
  CK_ULONG ulDataLen;
  CK_BYTE* pNonce;
  CK_ULONG ulNonceLen;
  CK_BYTE* pAAD;
  CK_ULONG ulAADLen;
  CK_ULONG ulMACLen;
};

struct CK_GCM_MESSAGE_PARAMS {
  CK_BYTE* pIv;
  CK_ULONG ulIvLen;
  CK_ULONG ulIvFixedBits;
  CK_ULONG ivGenerator;
  CK_BYTE* pTag;
  CK_ULONG ulTagBits;
};

struct CK_CCM_MESSAGE_PARAMS {
  CK_ULONG ulDataLen;
  CK_BYTE* pNonce;
  CK_ULONG ulNonceLen;
  CK_ULONG ulNonceFixedBits;
  CK_ULONG nonceGenerator;
  CK_BYTE* pMAC;
  CK_ULONG ulMACLen;
};

struct CK_SALSA20_CHACHA20_POLY1305_PARAMS {
  CK_BYTE* pNonce;
  CK_ULONG ulNonceLen;
  CK_BYTE* pAAD;
  CK_ULONG ulAADLen;
};

struct CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS {
  CK_BYTE* pNonce;
  CK_ULONG ulNonceLen;
  CK_BYTE* pTag;
};

struct CK_EDDSA_PARAMS {
  CK_BBOOL phFlag;
  CK_ULONG ulContextDataLen;
  CK_BYTE* pContextData;
};

struct CK_HKDF_PARAMS {
  CK_BBOOL bExtract;
  CK_BBOOL bExpand;
  CK_MECHANISM_TYPE prfHashMechanism;
  CK_ULONG ulSaltType;
  CK_BYTE* pSalt;
  CK_ULONG ulSaltLen;
  CK_OBJECT_HANDLE hSaltKey;
  CK_BYTE* pInfo;
  CK_ULONG ulInfoLen;
};

struct CK_PKCS5_PBKD2_PARAMS2 {
  CK_ULONG saltSource;
  void* pSaltSourceData;
  CK_ULONG ulSaltSourceDataLen;
  CK_ULONG iterations;
  CK_ULONG prf;
  void* pPrfData;
  CK_ULONG ulPrfDataLen;
  CK_UTF8CHAR* pPassword;
  CK_ULONG ulPasswordLen;
};

struct CK_RSA_AES_KEY_WRAP_PARAMS {
  CK_ULONG ulAESKeyBits;
  CK_RSA_PKCS_OAEP_PARAMS* pOAEPParams;
};

#endif
