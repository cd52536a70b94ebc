// The schemes that the table's rows name, by the file that defines them.
#pragma once

#include "mechanism/request.hpp"

namespace qhsm {

inline constexpr CK_FLAGS kSigns = CKF_SIGN | CKF_VERIFY | CKF_MESSAGE_SIGN | CKF_MESSAGE_VERIFY;
inline constexpr CK_FLAGS kRecovers = CKF_SIGN_RECOVER | CKF_VERIFY_RECOVER;
inline constexpr CK_FLAGS kEncrypts = CKF_ENCRYPT | CKF_DECRYPT;
inline constexpr CK_FLAGS kEncryptsMessages = CKF_MESSAGE_ENCRYPT | CKF_MESSAGE_DECRYPT;
inline constexpr CK_FLAGS kWraps = CKF_WRAP | CKF_UNWRAP;

// aead_modes.cpp
extern const Scheme kGcm, kCcm, kChaCha20Poly1305;
// aes_key_wrap.cpp
extern const Scheme kKeyWrap, kKeyWrapKwp, kKeyWrapPkcs7;
// agreement.cpp
extern const Scheme kEcdh, kDh;
// block_modes.cpp
extern const Scheme kEcb, kCbc, kCbcPad;
// counter_mode.cpp
extern const Scheme kCtr;
// digest.cpp
extern const Scheme kDigest;
// dsa.cpp
extern const Scheme kDsa, kEddsa;
// generation.cpp
extern const Scheme kRandomKey, kKeyPair, kDomain;
// kdf.cpp
extern const Scheme kHkdf, kPbkdf2, kHashOfKey, kEcbOfData, kCbcOfData;
// mac.cpp
extern const Scheme kHmac, kHmacGeneral, kCmac, kCmacGeneral;
// rsa_encryption.cpp
extern const Scheme kRsaPkcs1, kRsaRaw, kRsaOaep, kRsaAesWrap;
// rsa_signature.cpp
extern const Scheme kRsaHashedPkcs1, kRsaPss;
// splicing.cpp
extern const Scheme kBaseAndKey, kBaseAndData, kDataAndBase, kBaseXorData, kExtract;

}  // namespace qhsm
