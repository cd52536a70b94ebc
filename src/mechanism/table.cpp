#include "mechanism/table.hpp"

#include "base/error.hpp"
#include "mechanism/schemes.hpp"
#include "object/key_attributes.hpp"

namespace qhsm {
namespace {

#define NAMED(mechanism) mechanism, #mechanism

constexpr Mechanism kMechanisms[] = {
    {NAMED(CKM_RSA_PKCS_KEY_PAIR_GEN), &kKeyPair, CKK_RSA},
    {NAMED(CKM_RSA_PKCS), &kRsaPkcs1, CKK_RSA},
    {NAMED(CKM_RSA_X_509), &kRsaRaw, CKK_RSA},
    {NAMED(CKM_RSA_PKCS_OAEP), &kRsaOaep, CKK_RSA},
    {NAMED(CKM_RSA_AES_KEY_WRAP), &kRsaAesWrap, CKK_RSA},
    {NAMED(CKM_SHA1_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha1},
    {NAMED(CKM_SHA224_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha224},
    {NAMED(CKM_SHA256_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha256},
    {NAMED(CKM_SHA384_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha384},
    {NAMED(CKM_SHA512_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha512},
    {NAMED(CKM_SHA3_224_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha3_224},
    {NAMED(CKM_SHA3_256_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha3_256},
    {NAMED(CKM_SHA3_384_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha3_384},
    {NAMED(CKM_SHA3_512_RSA_PKCS), &kRsaHashedPkcs1, CKK_RSA, Hash::sha3_512},
    {NAMED(CKM_RSA_PKCS_PSS), &kRsaPss, CKK_RSA},
    {NAMED(CKM_SHA1_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha1},
    {NAMED(CKM_SHA224_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha224},
    {NAMED(CKM_SHA256_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha256},
    {NAMED(CKM_SHA384_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha384},
    {NAMED(CKM_SHA512_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha512},
    {NAMED(CKM_SHA3_224_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha3_224},
    {NAMED(CKM_SHA3_256_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha3_256},
    {NAMED(CKM_SHA3_384_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha3_384},
    {NAMED(CKM_SHA3_512_RSA_PKCS_PSS), &kRsaPss, CKK_RSA, Hash::sha3_512},

    {NAMED(CKM_EC_KEY_PAIR_GEN), &kKeyPair, CKK_EC},
    {NAMED(CKM_ECDSA), &kDsa, CKK_EC},
    {NAMED(CKM_ECDSA_SHA1), &kDsa, CKK_EC, Hash::sha1},
    {NAMED(CKM_ECDSA_SHA224), &kDsa, CKK_EC, Hash::sha224},
    {NAMED(CKM_ECDSA_SHA256), &kDsa, CKK_EC, Hash::sha256},
    {NAMED(CKM_ECDSA_SHA384), &kDsa, CKK_EC, Hash::sha384},
    {NAMED(CKM_ECDSA_SHA512), &kDsa, CKK_EC, Hash::sha512},
    {NAMED(CKM_ECDSA_SHA3_224), &kDsa, CKK_EC, Hash::sha3_224},
    {NAMED(CKM_ECDSA_SHA3_256), &kDsa, CKK_EC, Hash::sha3_256},
    {NAMED(CKM_ECDSA_SHA3_384), &kDsa, CKK_EC, Hash::sha3_384},
    {NAMED(CKM_ECDSA_SHA3_512), &kDsa, CKK_EC, Hash::sha3_512},
    {NAMED(CKM_ECDH1_DERIVE), &kEcdh, CKK_EC},
    // Every Weierstrass curve on offer has cofactor 1.
    {NAMED(CKM_ECDH1_COFACTOR_DERIVE), &kEcdh, CKK_EC},
    {NAMED(CKM_EC_EDWARDS_KEY_PAIR_GEN), &kKeyPair, CKK_EC_EDWARDS},
    {NAMED(CKM_EDDSA), &kEddsa, CKK_EC_EDWARDS},
    {NAMED(CKM_EC_MONTGOMERY_KEY_PAIR_GEN), &kKeyPair, CKK_EC_MONTGOMERY},

    {NAMED(CKM_DSA_PARAMETER_GEN), &kDomain, CKK_DSA},
    {NAMED(CKM_DSA_KEY_PAIR_GEN), &kKeyPair, CKK_DSA},
    {NAMED(CKM_DSA), &kDsa, CKK_DSA},
    {NAMED(CKM_DSA_SHA1), &kDsa, CKK_DSA, Hash::sha1},
    {NAMED(CKM_DSA_SHA224), &kDsa, CKK_DSA, Hash::sha224},
    {NAMED(CKM_DSA_SHA256), &kDsa, CKK_DSA, Hash::sha256},
    {NAMED(CKM_DSA_SHA384), &kDsa, CKK_DSA, Hash::sha384},
    {NAMED(CKM_DSA_SHA512), &kDsa, CKK_DSA, Hash::sha512},
    {NAMED(CKM_DSA_SHA3_224), &kDsa, CKK_DSA, Hash::sha3_224},
    {NAMED(CKM_DSA_SHA3_256), &kDsa, CKK_DSA, Hash::sha3_256},
    {NAMED(CKM_DSA_SHA3_384), &kDsa, CKK_DSA, Hash::sha3_384},
    {NAMED(CKM_DSA_SHA3_512), &kDsa, CKK_DSA, Hash::sha3_512},
    {NAMED(CKM_DH_PKCS_PARAMETER_GEN), &kDomain, CKK_DH},
    {NAMED(CKM_DH_PKCS_KEY_PAIR_GEN), &kKeyPair, CKK_DH},
    {NAMED(CKM_DH_PKCS_DERIVE), &kDh, CKK_DH},

    {NAMED(CKM_AES_KEY_GEN), &kRandomKey, CKK_AES},
    {NAMED(CKM_AES_ECB), &kEcb, CKK_AES},
    {NAMED(CKM_AES_CBC), &kCbc, CKK_AES},
    {NAMED(CKM_AES_CBC_PAD), &kCbcPad, CKK_AES},
    {NAMED(CKM_AES_CTR), &kCtr, CKK_AES},
    {NAMED(CKM_AES_GCM), &kGcm, CKK_AES},
    {NAMED(CKM_AES_CCM), &kCcm, CKK_AES},
    {NAMED(CKM_AES_CMAC), &kCmac, CKK_AES},
    {NAMED(CKM_AES_CMAC_GENERAL), &kCmacGeneral, CKK_AES},
    {NAMED(CKM_AES_KEY_WRAP), &kKeyWrap, CKK_AES},
    {NAMED(CKM_AES_KEY_WRAP_KWP), &kKeyWrapKwp, CKK_AES},
    // Tokens read this one in two ways. RFC 5649 is SoftHSM's reading.
    {NAMED(CKM_AES_KEY_WRAP_PAD), &kKeyWrapKwp, CKK_AES},
    {NAMED(CKM_AES_KEY_WRAP_PKCS7), &kKeyWrapPkcs7, CKK_AES},
    {NAMED(CKM_AES_ECB_ENCRYPT_DATA), &kEcbOfData, CKK_AES},
    {NAMED(CKM_AES_CBC_ENCRYPT_DATA), &kCbcOfData, CKK_AES},

    {NAMED(CKM_DES2_KEY_GEN), &kRandomKey, CKK_DES2},
    {NAMED(CKM_DES3_KEY_GEN), &kRandomKey, CKK_DES3},
    {NAMED(CKM_DES3_ECB), &kEcb, CKK_DES3},
    {NAMED(CKM_DES3_CBC), &kCbc, CKK_DES3},
    {NAMED(CKM_DES3_CBC_PAD), &kCbcPad, CKK_DES3},
    {NAMED(CKM_DES3_CMAC), &kCmac, CKK_DES3},
    {NAMED(CKM_DES3_CMAC_GENERAL), &kCmacGeneral, CKK_DES3},
    {NAMED(CKM_DES3_ECB_ENCRYPT_DATA), &kEcbOfData, CKK_DES3},
    {NAMED(CKM_DES3_CBC_ENCRYPT_DATA), &kCbcOfData, CKK_DES3},

    {NAMED(CKM_CHACHA20_KEY_GEN), &kRandomKey, CKK_CHACHA20},
    {NAMED(CKM_CHACHA20_POLY1305), &kChaCha20Poly1305, CKK_CHACHA20},

    {NAMED(CKM_MD5), &kDigest, kNoKey, Hash::md5},
    {NAMED(CKM_SHA_1), &kDigest, kNoKey, Hash::sha1},
    {NAMED(CKM_SHA224), &kDigest, kNoKey, Hash::sha224},
    {NAMED(CKM_SHA256), &kDigest, kNoKey, Hash::sha256},
    {NAMED(CKM_SHA384), &kDigest, kNoKey, Hash::sha384},
    {NAMED(CKM_SHA512), &kDigest, kNoKey, Hash::sha512},
    {NAMED(CKM_SHA512_224), &kDigest, kNoKey, Hash::sha512_224},
    {NAMED(CKM_SHA512_256), &kDigest, kNoKey, Hash::sha512_256},
    {NAMED(CKM_SHA3_224), &kDigest, kNoKey, Hash::sha3_224},
    {NAMED(CKM_SHA3_256), &kDigest, kNoKey, Hash::sha3_256},
    {NAMED(CKM_SHA3_384), &kDigest, kNoKey, Hash::sha3_384},
    {NAMED(CKM_SHA3_512), &kDigest, kNoKey, Hash::sha3_512},

    {NAMED(CKM_GENERIC_SECRET_KEY_GEN), &kRandomKey, CKK_GENERIC_SECRET},
    {NAMED(CKM_SHA_1_KEY_GEN), &kRandomKey, CKK_SHA_1_HMAC},
    {NAMED(CKM_SHA224_KEY_GEN), &kRandomKey, CKK_SHA224_HMAC},
    {NAMED(CKM_SHA256_KEY_GEN), &kRandomKey, CKK_SHA256_HMAC},
    {NAMED(CKM_SHA384_KEY_GEN), &kRandomKey, CKK_SHA384_HMAC},
    {NAMED(CKM_SHA512_KEY_GEN), &kRandomKey, CKK_SHA512_HMAC},
    {NAMED(CKM_SHA512_224_KEY_GEN), &kRandomKey, CKK_SHA512_224_HMAC},
    {NAMED(CKM_SHA512_256_KEY_GEN), &kRandomKey, CKK_SHA512_256_HMAC},
    {NAMED(CKM_SHA3_224_KEY_GEN), &kRandomKey, CKK_SHA3_224_HMAC},
    {NAMED(CKM_SHA3_256_KEY_GEN), &kRandomKey, CKK_SHA3_256_HMAC},
    {NAMED(CKM_SHA3_384_KEY_GEN), &kRandomKey, CKK_SHA3_384_HMAC},
    {NAMED(CKM_SHA3_512_KEY_GEN), &kRandomKey, CKK_SHA3_512_HMAC},
    {NAMED(CKM_MD5_HMAC), &kHmac, CKK_MD5_HMAC, Hash::md5},
    {NAMED(CKM_SHA_1_HMAC), &kHmac, CKK_SHA_1_HMAC, Hash::sha1},
    {NAMED(CKM_SHA224_HMAC), &kHmac, CKK_SHA224_HMAC, Hash::sha224},
    {NAMED(CKM_SHA256_HMAC), &kHmac, CKK_SHA256_HMAC, Hash::sha256},
    {NAMED(CKM_SHA384_HMAC), &kHmac, CKK_SHA384_HMAC, Hash::sha384},
    {NAMED(CKM_SHA512_HMAC), &kHmac, CKK_SHA512_HMAC, Hash::sha512},
    {NAMED(CKM_SHA512_224_HMAC), &kHmac, CKK_SHA512_224_HMAC, Hash::sha512_224},
    {NAMED(CKM_SHA512_256_HMAC), &kHmac, CKK_SHA512_256_HMAC, Hash::sha512_256},
    {NAMED(CKM_SHA3_224_HMAC), &kHmac, CKK_SHA3_224_HMAC, Hash::sha3_224},
    {NAMED(CKM_SHA3_256_HMAC), &kHmac, CKK_SHA3_256_HMAC, Hash::sha3_256},
    {NAMED(CKM_SHA3_384_HMAC), &kHmac, CKK_SHA3_384_HMAC, Hash::sha3_384},
    {NAMED(CKM_SHA3_512_HMAC), &kHmac, CKK_SHA3_512_HMAC, Hash::sha3_512},
    {NAMED(CKM_MD5_HMAC_GENERAL), &kHmacGeneral, CKK_MD5_HMAC, Hash::md5},
    {NAMED(CKM_SHA_1_HMAC_GENERAL), &kHmacGeneral, CKK_SHA_1_HMAC, Hash::sha1},
    {NAMED(CKM_SHA224_HMAC_GENERAL), &kHmacGeneral, CKK_SHA224_HMAC, Hash::sha224},
    {NAMED(CKM_SHA256_HMAC_GENERAL), &kHmacGeneral, CKK_SHA256_HMAC, Hash::sha256},
    {NAMED(CKM_SHA384_HMAC_GENERAL), &kHmacGeneral, CKK_SHA384_HMAC, Hash::sha384},
    {NAMED(CKM_SHA512_HMAC_GENERAL), &kHmacGeneral, CKK_SHA512_HMAC, Hash::sha512},
    {NAMED(CKM_SHA512_224_HMAC_GENERAL), &kHmacGeneral, CKK_SHA512_224_HMAC, Hash::sha512_224},
    {NAMED(CKM_SHA512_256_HMAC_GENERAL), &kHmacGeneral, CKK_SHA512_256_HMAC, Hash::sha512_256},
    {NAMED(CKM_SHA3_224_HMAC_GENERAL), &kHmacGeneral, CKK_SHA3_224_HMAC, Hash::sha3_224},
    {NAMED(CKM_SHA3_256_HMAC_GENERAL), &kHmacGeneral, CKK_SHA3_256_HMAC, Hash::sha3_256},
    {NAMED(CKM_SHA3_384_HMAC_GENERAL), &kHmacGeneral, CKK_SHA3_384_HMAC, Hash::sha3_384},
    {NAMED(CKM_SHA3_512_HMAC_GENERAL), &kHmacGeneral, CKK_SHA3_512_HMAC, Hash::sha3_512},

    {NAMED(CKM_HKDF_KEY_GEN), &kRandomKey, CKK_HKDF},
    {NAMED(CKM_HKDF_DERIVE), &kHkdf, CKK_HKDF},
    {NAMED(CKM_PKCS5_PBKD2), &kPbkdf2, kAnySecret},
    {NAMED(CKM_SHA1_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha1},
    {NAMED(CKM_SHA224_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha224},
    {NAMED(CKM_SHA256_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha256},
    {NAMED(CKM_SHA384_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha384},
    {NAMED(CKM_SHA512_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha512},
    {NAMED(CKM_SHA512_224_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha512_224},
    {NAMED(CKM_SHA512_256_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha512_256},
    {NAMED(CKM_SHA3_224_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha3_224},
    {NAMED(CKM_SHA3_256_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha3_256},
    {NAMED(CKM_SHA3_384_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha3_384},
    {NAMED(CKM_SHA3_512_KEY_DERIVATION), &kHashOfKey, kAnySecret, Hash::sha3_512},
    {NAMED(CKM_CONCATENATE_BASE_AND_KEY), &kBaseAndKey, kAnySecret},
    {NAMED(CKM_CONCATENATE_BASE_AND_DATA), &kBaseAndData, kAnySecret},
    {NAMED(CKM_CONCATENATE_DATA_AND_BASE), &kDataAndBase, kAnySecret},
    {NAMED(CKM_XOR_BASE_AND_DATA), &kBaseXorData, kAnySecret},
    {NAMED(CKM_EXTRACT_KEY_FROM_KEY), &kExtract, kAnySecret},
};

#undef NAMED

constexpr auto kByType = [] {
  auto rows = std::to_array(kMechanisms);
  std::ranges::sort(rows, {}, &Mechanism::type);
  return rows;
}();
static_assert(std::ranges::adjacent_find(kByType, {}, &Mechanism::type) == kByType.end());

}  // namespace

bool Mechanism::takes(CK_KEY_TYPE secret_type) const {
  if (secret_type == key || key == kAnySecret) return true;
  if (secret_type == CKK_DES2) return key == CKK_DES3;
  return secret_type == CKK_GENERIC_SECRET &&
         (scheme == &kHmac || scheme == &kHmacGeneral || scheme == &kHkdf);
}

bool Mechanism::takes(KeyType key_type) const {
  return key_type == pair_type_of(key) ||
         (key_type == KeyType::montgomery && type == CKM_ECDH1_DERIVE);
}

std::span<const Mechanism> all_mechanisms() { return kMechanisms; }

const Mechanism& mechanism_for(CK_MECHANISM_TYPE type, CK_FLAGS use) {
  const auto* row = std::ranges::lower_bound(kByType, type, {},
                                             [](const Mechanism& known) { return known.type; });
  require(row != kByType.end() && row->type == type, CKR_MECHANISM_INVALID,
          "the mechanism is not offered");
  require((row->scheme->uses & use) == use, CKR_MECHANISM_INVALID,
          "the mechanism is not offered for this use");
  return *row;
}

}  // namespace qhsm
