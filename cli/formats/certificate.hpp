// X.509 certificates and PKCS#10 requests, for a key that signs somewhere else.
#pragma once

#include <functional>
#include <optional>

#include "base/pkcs11.hpp"
#include "crypto/keys.hpp"

namespace qhsm::cli {

struct CertificateFacts {
  Bytes subject, issuer, serial;        // DER, as PKCS#11 stores them.
  std::optional<PublicKey> public_key;  // None if it is of a kind that no token holds.
  std::string serial_text;              // In hex.
  std::string subject_text;             // RFC 4514.
  std::string common_name;
  std::int64_t not_after = 0;
};
CertificateFacts read_certificate(ByteView der);

// CKA_SERIAL_NUMBER for a big-endian number.
Bytes serial_number_der(ByteView number);

// The SHA-1 of the public key's bits: a subject key identifier (RFC 5280, 4.2.1.2).
Bytes key_identifier(const PublicKey& key);

struct Identity {
  // "CN=a,O=b" in RFC 4514's order, or "/O=b/CN=a" as OpenSSL writes it.
  std::string subject;
  // Host names, IP addresses, mail addresses or URIs, with or without a prefix such as "DNS:".
  std::vector<std::string> alternative_names;
  bool is_ca = false;
};

// Signs with a PKCS#11 mechanism that takes no parameter.
using Signer = std::function<Bytes(CK_MECHANISM_TYPE, ByteView)>;

// Both return DER, having verified the signature.
Bytes make_request(const Identity& identity, const PublicKey& key, const Signer& sign);
Bytes make_self_signed(const Identity& identity, unsigned days, const PublicKey& key,
                       const Signer& sign);

}  // namespace qhsm::cli
