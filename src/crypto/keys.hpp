// Asymmetric keys as plain values. Integers are unsigned and big-endian.
#pragma once

#include <array>

#include "base/bytes.hpp"
#include "base/cbor.hpp"
#include "base/secret.hpp"

namespace qhsm {

// The numbers of both enumerations are stored and sent: add to the end only.
enum class KeyType : std::uint8_t { rsa, dsa, dh, ec, edwards, montgomery };
enum class Curve : std::uint8_t {
  none,
  p256,
  p384,
  p521,
  ed25519,
  ed448,
  x25519,
  x448,
  secp256k1,
  p224,
  p192,
  brainpool224,
  brainpool256,
  brainpool320,
  brainpool384,
  brainpool512,
};

struct CurveInfo {
  Curve curve;
  KeyType type;
  std::string_view name;  // As the CLI spells it: "p256", "ed25519", "brainpool256".
  int nid;                // OpenSSL's.
  unsigned bits;          // Of the order; of the field for Edwards and Montgomery curves.
  std::size_t size;       // Bytes in a private key, and in one coordinate.
};
std::span<const CurveInfo> all_curves();
const CurveInfo& curve_info(Curve curve);

// Public integers have no leading zeros. Members that the type does not use are empty.
struct PublicKey {
  KeyType type = KeyType::rsa;
  Curve curve = Curve::none;
  Bytes modulus;   // RSA n; DSA and DH p.
  Bytes exponent;  // RSA e.
  Bytes order;     // DSA q.
  Bytes base;      // DSA and DH g.
  Bytes value;     // DSA and DH y; an uncompressed SEC 1 point; an RFC 8032 or RFC 7748 key.

  bool operator==(const PublicKey&) const = default;
  // Of the modulus or the curve.
  unsigned bits() const;
};

// A whole private key, as it is imported or exported.
struct KeyPair {
  PublicKey public_key;
  SecretBytes secret;  // RSA d; DSA and DH x; an EC scalar of CurveInfo::size; a raw seed or key.
  SecretBytes p, q, dp, dq, qinv;  // RSA only.
};

// The sizes of a modulus that are supported, in bits.
inline constexpr unsigned kMinModulusBits = 1024;
inline constexpr unsigned kMaxModulusBits = 8192;

// What to generate.
struct KeySpec {
  PublicKey domain;   // The type, and its curve, exponent or group.
  unsigned bits = 0;  // RSA: of the modulus. DH: of x, or 0 for the default.
};

void write(CborWriter& out, const PublicKey& key);
PublicKey read_public_key(CborReader& in);
void write(CborWriter& out, const KeyPair& pair);
KeyPair read_key_pair(CborReader& in);

// Checks a key from outside and puts it in normal form; an EC point may arrive compressed.
// Throws CKR_ATTRIBUTE_VALUE_INVALID if it is invalid or its size is not supported.
PublicKey checked_public_key(PublicKey key);

// The same for a private key. It computes what is missing (the public value; RSA's d, factors or
// CRT values) and requires what was given to agree: CKR_TEMPLATE_INCOMPLETE, _INCONSISTENT.
KeyPair checked_key_pair(KeyPair pair);

// Throws CKR_KEY_SIZE_RANGE, CKR_DOMAIN_PARAMS_INVALID, or CKR_ATTRIBUTE_VALUE_INVALID for e.
KeyPair generate_key_pair(const KeySpec& spec);

// DSA or DH domain parameters, as a PublicKey with no value. `order_bits` is 0 for the default.
PublicKey generate_domain(KeyType type, unsigned modulus_bits, unsigned order_bits);

// SHA-256 of an RSA key's d, at the length of n; empty for other types. See HeldKey::padding_key.
SecretBytes padding_key_of(const KeyPair& pair);

// DER, made without EVP_PKEY. The readers throw CKR_DATA_INVALID or CKR_CURVE_NOT_SUPPORTED, and
// their results have been through the checks above. PKCS#8 may be followed by up to 15 zero bytes,
// as key wrapping leaves it.
Bytes to_spki(const PublicKey& key);
PublicKey from_spki(ByteView der);
SecretBytes to_pkcs8(const KeyPair& pair);
KeyPair from_pkcs8(ByteView der);

// CKA_EC_PARAMS. The reader takes an OID, a printable curve name or a named curve's explicit
// parameters; it throws CKR_CURVE_NOT_SUPPORTED, or CKR_DOMAIN_PARAMS_INVALID if it is none.
Bytes to_ec_params(Curve curve);
Curve from_ec_params(ByteView der);

// CKA_EC_POINT, a DER OCTET STRING. The reader also takes a raw point or a BIT STRING, telling them
// apart by length, and returns a value for checked_public_key.
Bytes to_ec_point(const PublicKey& key);
Bytes from_ec_point(Curve curve, ByteView encoded);

}  // namespace qhsm
