#include "mechanism/hash_names.hpp"

#include <algorithm>

#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// MD5 is left out: it serves only as a digest and in HMAC.
constexpr HashNames kHashes[] = {
    {Hash::sha1, CKM_SHA_1, CKG_MGF1_SHA1, CKD_SHA1_KDF, CKD_SHA1_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA1, "\x2b\x0e\x03\x02\x1a"},
    {Hash::sha224, CKM_SHA224, CKG_MGF1_SHA224, CKD_SHA224_KDF, CKD_SHA224_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA224, "\x60\x86\x48\x01\x65\x03\x04\x02\x04"},
    {Hash::sha256, CKM_SHA256, CKG_MGF1_SHA256, CKD_SHA256_KDF, CKD_SHA256_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA256, "\x60\x86\x48\x01\x65\x03\x04\x02\x01"},
    {Hash::sha384, CKM_SHA384, CKG_MGF1_SHA384, CKD_SHA384_KDF, CKD_SHA384_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA384, "\x60\x86\x48\x01\x65\x03\x04\x02\x02"},
    {Hash::sha512, CKM_SHA512, CKG_MGF1_SHA512, CKD_SHA512_KDF, CKD_SHA512_KDF_SP800,
     CKP_PKCS5_PBKD2_HMAC_SHA512, "\x60\x86\x48\x01\x65\x03\x04\x02\x03"},
    {Hash::sha512_224, CKM_SHA512_224, 0, 0, 0, CKP_PKCS5_PBKD2_HMAC_SHA512_224,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x05"},
    {Hash::sha512_256, CKM_SHA512_256, 0, 0, 0, CKP_PKCS5_PBKD2_HMAC_SHA512_256,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x06"},
    {Hash::sha3_224, CKM_SHA3_224, CKG_MGF1_SHA3_224, CKD_SHA3_224_KDF, CKD_SHA3_224_KDF_SP800, 0,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x07"},
    {Hash::sha3_256, CKM_SHA3_256, CKG_MGF1_SHA3_256, CKD_SHA3_256_KDF, CKD_SHA3_256_KDF_SP800, 0,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x08"},
    {Hash::sha3_384, CKM_SHA3_384, CKG_MGF1_SHA3_384, CKD_SHA3_384_KDF, CKD_SHA3_384_KDF_SP800, 0,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x09"},
    {Hash::sha3_512, CKM_SHA3_512, CKG_MGF1_SHA3_512, CKD_SHA3_512_KDF, CKD_SHA3_512_KDF_SP800, 0,
     "\x60\x86\x48\x01\x65\x03\x04\x02\x0a"},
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
  return bytes_of(row->oid);
}

}  // namespace qhsm
