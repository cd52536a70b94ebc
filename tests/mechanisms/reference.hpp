// OpenSSL's EVP_PKEY and EVP_KDF, which the module never uses, as the other party.
#pragma once

#include "fixture.hpp"

namespace qhsm::test::reference {

// As `openssl pkeyutl -pkeyopt` and `openssl kdf -kdfopt` take them.
using Options = std::vector<std::pair<std::string, std::string>>;

// Of a digest. DSA and ECDSA signatures are DER.
Bytes sign(const Pkey& key, const Options& options, ByteView digest);
bool verify(const Pkey& key, const Options& options, ByteView digest, ByteView signature);
// Pure EdDSA.
Bytes sign_message(const Pkey& key, ByteView message);

Bytes encrypt(const Pkey& key, const Options& options, ByteView message);
Bytes decrypt(const Pkey& key, const Options& options, ByteView ciphertext);

// A new key in the same group.
Pkey peer_of(const Pkey& key);
Bytes public_value(const Pkey& key);
Bytes agree(const Pkey& key, const Pkey& peer);

Bytes kdf(const char* name, const Options& options, std::size_t size);

// Between DER and r followed by s.
Bytes to_der(ByteView signature);
Bytes from_der(ByteView der, std::size_t size);

}  // namespace qhsm::test::reference
