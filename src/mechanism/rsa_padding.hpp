// The encodings of RFC 8017, apart from any key. A `block` is as long as the modulus, and the
// caller has checked that what goes into it fits. Random bytes are hedged with the secret at hand.
#pragma once

#include "base/secret.hpp"
#include "crypto/hash.hpp"

namespace qhsm {

inline constexpr std::size_t kPkcs1Overhead = 11;

void xor_mgf1(Hash hash, ByteView seed, MutableBytes data);

Bytes digest_info(Hash hash, ByteView digest);
void pad_pkcs1_signature(ByteView message, MutableBytes block);
void pad_pkcs1_encryption(ByteView modulus, ByteView message, MutableBytes block);

struct Oaep {
  Hash mgf_hash;
  Bytes label_hash;

  std::size_t overhead() const { return 2 * label_hash.size() + 2; }
};
void pad_oaep(const Oaep& oaep, ByteView modulus, ByteView message, MutableBytes block);

struct Pss {
  Hash hash;
  Hash mgf_hash;
  std::size_t salt_size;
  std::size_t modulus_bits;

  bool fits() const;
};
void pad_pss(const Pss& pss, ByteView padding_key, ByteView digest, MutableBytes block);
// Overwrites `block`.
bool is_pss_of(const Pss& pss, ByteView digest, MutableBytes block);

}  // namespace qhsm
