// TPM objects: sealed data, P-256 keys and RSA-2048 keys, all named with SHA-256.
#pragma once

#include <optional>

#include "crypto/keys.hpp"
#include "tpm/buffers.hpp"
#include "tpm/chip.hpp"

namespace qhsm::tpm {

inline constexpr unsigned kRsaBits = 2048;
inline constexpr TPMA_OBJECT kStaysInTpm = TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT;
inline constexpr TPMA_OBJECT kBornInTpm = kStaysInTpm | TPMA_OBJECT_SENSITIVEDATAORIGIN;
inline constexpr TPMT_SYM_DEF_OBJECT kAes128Cfb = {TPM2_ALG_AES, {128}, {TPM2_ALG_CFB}};

// `type` is TPM2_ALG_KEYEDHASH, _ECC or _RSA. A restricted key is a storage key.
TPMT_PUBLIC object_template(TPM2_ALG_ID type, TPMA_OBJECT attributes, ByteView policy = {});

Bytes name_of(const TPMT_PUBLIC& object);
// Checked: throws CKR_DEVICE_ERROR unless it is a valid key.
PublicKey public_key_of(const TPMT_PUBLIC& object);
void set_public_key(TPMT_PUBLIC& object, const PublicKey& key);

// An object outside the TPM. Only the TPM that made it can load it, and only as it was made.
struct StoredObject {
  TPMT_PUBLIC public_area{};
  Bytes wrapped;
};
// Only what object_template leaves open is stored, so the reader cannot be given other parameters.
void write(CborWriter& out, const StoredObject& object);
StoredObject read_object(CborReader& in);

// The name is computed here, never taken from the TPM.
struct LoadedObject {
  Handle handle;
  TPMT_PUBLIC public_area;
  Bytes name;
};

// Empty if there is nothing at that handle.
std::optional<LoadedObject> persistent_object(Chip& chip, TPM2_HANDLE handle);
// Empty if the hierarchy has a password. The same template always gives the same key.
std::optional<LoadedObject> primary_object(Chip& chip, TPM2_HANDLE hierarchy,
                                           const TPMT_PUBLIC& wanted);
LoadedObject load(Chip& chip, const LoadedObject& parent, const StoredObject& object);

}  // namespace qhsm::tpm
