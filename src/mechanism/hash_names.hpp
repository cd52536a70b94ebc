// The names by which parameters and encodings refer to a hash.
#pragma once

#include "base/pkcs11.hpp"
#include "crypto/hash.hpp"

namespace qhsm {

// Zero where the hash has no such name.
struct HashNames {
  Hash hash;
  CK_MECHANISM_TYPE digest;
  CK_ULONG mgf1;
  CK_ULONG x963_kdf;
  CK_ULONG sp800_kdf;
  CK_ULONG pbkdf2_prf;
  int nid;  // OpenSSL's number for its object identifier.
};

// Throws CKR_MECHANISM_PARAM_INVALID if no hash has this name in that column.
Hash hash_named(CK_ULONG HashNames::* column, CK_ULONG name);
// Hash::none instead.
Hash find_hash(CK_ULONG HashNames::* column, CK_ULONG name);

// The content of its DER encoding.
ByteView oid_of(Hash hash);

}  // namespace qhsm
