// What a token needs to know of an X.509 certificate.
#pragma once

#include <optional>

#include "crypto/keys.hpp"

namespace qhsm::cli {

struct CertificateFacts {
  Bytes der;
  Bytes subject, issuer, serial;        // DER, as PKCS#11 stores them.
  std::optional<PublicKey> public_key;  // None if it is of a kind that no token holds.
  std::string serial_text;              // In hex.
  std::string subject_text;             // RFC 4514.
  std::string common_name;
  std::int64_t not_after = 0;
};
// Throws if it is damaged.
CertificateFacts read_certificate(ByteView der);
// By its names, and by its signature if OpenSSL can check that. False if it is damaged.
bool is_self_signed(ByteView der);

// The SHA-1 of the public key's bits: a subject key identifier (RFC 5280, 4.2.1.2).
Bytes key_identifier(const PublicKey& key);

}  // namespace qhsm::cli
