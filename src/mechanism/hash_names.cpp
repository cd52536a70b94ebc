#include "mechanism/hash_names.hpp"

#include <openssl/obj_mac.h>

#include <algorithm>

#include "crypto/der.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// MD5 is left out: it serves only as a digest and in HMAC.
constexpr HashNames kHashes[] = {
    {Hash::sha1, CKM_SHA_1, CKG_MGF1_SHA1, CKD_SHA1_KDF, CKD_SHA1_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA1, NID_sha1},
    {Hash::sha224, CKM_SHA224, CKG_MGF1_SHA224, CKD_SHA224_KDF, CKD_SHA224_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA224, NID_sha224},
    {Hash::sha256, CKM_SHA256, CKG_MGF1_SHA256, CKD_SHA256_KDF, CKD_SHA256_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA256, NID_sha256},
    {Hash::sha384, CKM_SHA384, CKG_MGF1_SHA384, CKD_SHA384_KDF, CKD_SHA384_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA384, NID_sha384},
    {Hash::sha512, CKM_SHA512, CKG_MGF1_SHA512, CKD_SHA512_KDF, CKD_SHA512_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA512, NID_sha512},
    {Hash::sha512_224, CKM_SHA512_224, 0, 0, 0, CKP_PKCS5_PBKD2_HMAC_SHA512_224, NID_sha512_224},
    {Hash::sha512_256, CKM_SHA512_256, 0, 0, 0, CKP_PKCS5_PBKD2_HMAC_SHA512_256, NID_sha512_256},
    {Hash::sha3_224, CKM_SHA3_224, CKG_MGF1_SHA3_224, CKD_SHA3_224_KDF, CKD_SHA3_224_KDF_SP800, 0,
     NID_sha3_224},
    {Hash::sha3_256, CKM_SHA3_256, CKG_MGF1_SHA3_256, CKD_SHA3_256_KDF, CKD_SHA3_256_KDF_SP800, 0,
     NID_sha3_256},
    {Hash::sha3_384, CKM_SHA3_384, CKG_MGF1_SHA3_384, CKD_SHA3_384_KDF, CKD_SHA3_384_KDF_SP800, 0,
     NID_sha3_384},
    {Hash::sha3_512, CKM_SHA3_512, CKG_MGF1_SHA3_512, CKD_SHA3_512_KDF, CKD_SHA3_512_KDF_SP800, 0,
     NID_sha3_512},
};

}  // namespace

Hash find_hash(CK_ULONG HashNames::* column, CK_ULONG name) {
  const auto* row = std::ranges::find(kHashes, name, column);
  return name != 0 && row != std::end(kHashes) ? row->hash : Hash::none;
}

Hash hash_named(CK_ULONG HashNames::* column, CK_ULONG name) {
  const Hash hash = find_hash(column, name);
  require_parameter(hash != Hash::none, "the parameter names a function that is not offered");
  return hash;
}

ByteView oid_of(Hash hash) {
  const auto* row = std::ranges::find(kHashes, hash, &HashNames::hash);
  require(row != std::end(kHashes), CKR_MECHANISM_INVALID, "the hash is not offered for signing");
  return der::oid_of(row->nid);
}

}  // namespace qhsm
