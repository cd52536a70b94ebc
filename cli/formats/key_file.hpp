// Key and certificate files as people have them. `name` is only for messages.
#pragma once

#include <functional>
#include <optional>

#include "crypto/keys.hpp"

namespace qhsm::cli {

inline constexpr std::size_t kLargestKeyFile = std::size_t{4} << 20;
inline constexpr std::size_t kMostCertificates = 1000;

// Never empty, and about one key at most: a public key is here only if the private one is not.
struct KeyFile {
  std::optional<KeyPair> private_key;
  std::optional<PublicKey> public_key;
  std::optional<SecretBytes> hmac_key;  // From one of BIND's TSIG files.
  std::vector<Bytes> certificates;      // DER, in the file's order, each once.

  bool has_key() const { return private_key || public_key || hmac_key; }
};

// Called only if the file is encrypted.
using AskPassphrase = std::function<SecretBytes()>;

// PEM or DER (PKCS#8, PKCS#1, SEC 1, SubjectPublicKeyInfo, X.509), PKCS#12 or BIND's `.private`.
// Keys come back checked. Throws, naming the cause, for anything else.
KeyFile parse_key_file(ByteView content, const std::string& name, const AskPassphrase& ask);
KeyFile read_key_file(const std::string& path, const AskPassphrase& ask);

// PKCS#8 under PBES2, with PBKDF2-SHA-256 and AES-256-CBC, which nearly everything reads.
Bytes encrypt_pkcs8(ByteView der, ByteView passphrase);

}  // namespace qhsm::cli
