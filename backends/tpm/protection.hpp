// The caller's side of the TPM's own cryptography (TPM 2.0 Library, Part 1), for SHA-256,
// AES-128-CFB and P-256.
#pragma once

#include "crypto/keys.hpp"
#include "tpm/buffers.hpp"

namespace qhsm::tpm {

using Digest = SecretArray<kDigestSize>;
inline constexpr std::size_t kAesSize = 16;  // Of the key, and of a block.

Bytes sha256(std::initializer_list<ByteView> parts);

// KDFa, for at most one digest of output.
void kdf_a(ByteView key, std::string_view label, ByteView first, ByteView second, MutableBytes out);

enum class Direction { decrypt = 0, encrypt = 1 };
// In place. `key_and_iv` is 32 bytes.
void aes_cfb(Direction direction, ByteView key_and_iv, MutableBytes data);

// An uncompressed SEC 1 point, and back.
TPMS_ECC_POINT to_tpm_point(ByteView point);
Bytes from_tpm_point(const TPMS_ECC_POINT& point);

// Diffie-Hellman with a new P-256 key. `hedged_by` is the secret that the result will protect.
struct Agreement {
  Bytes our_point;
  SecretBytes shared;
};
Agreement agree_with(const PublicKey& peer, ByteView hedged_by);

// A seed that only the TPM holding `storage_key` can work out from `encrypted`.
struct Seed {
  Digest value;
  TPM2B_ENCRYPTED_SECRET encrypted{};
};
Seed share_seed(const PublicKey& storage_key, std::string_view label, ByteView hedged_by);

// The outer wrapper of a credential or an imported key: `content`, which starts with its size,
// encrypted and tied to the object called `name`.
Bytes wrap_for(ByteView name, ByteView seed, SecretBytes content);

}  // namespace qhsm::tpm
