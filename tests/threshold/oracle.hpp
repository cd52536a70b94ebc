// Private keys on a token, used through PKCS#11 and judged by OpenSSL alone.
#pragma once

#include <openssl/evp.h>

#include "base/owned.hpp"
#include "support/module.hpp"

namespace qhsm::test {

using OpensslKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// `kind` is "rsa" and a size, such as "rsa2048", or OpenSSL's short name of a curve.
OpensslKey openssl_key(const std::string& kind);
OpensslKey openssl_rsa_key(unsigned bits, unsigned exponent);
// "DSA" in a new 1024-bit group, or "DH" in ffdhe2048.
OpensslKey openssl_key_in_group(const std::string& algorithm);
// A big-endian integer parameter, such as "d" or "priv".
Bytes number_in(const EVP_PKEY& key, const char* name);
// What C_CreateObject needs to import the private key.
Template private_template(const EVP_PKEY& key);

// Uses: all that the kind has.
Template natural_uses(const std::string& kind);

struct TokenKey {
  CK_OBJECT_HANDLE handle = 0;  // Of the private key.
  std::string kind;
  std::shared_ptr<EVP_PKEY> public_key;
};

// Token objects unless `more` says otherwise. The label is the kind.
TokenKey generate_key(const Session& session, const std::string& kind, const Template& more = {});
TokenKey import_key(const Session& session, const std::string& kind, const Template& more = {});
TokenKey import_key(const Session& session, const std::string& kind, OpensslKey key,
                    const Template& more = {});
// The same key, under the handle that this session finds by `wanted`.
TokenKey find_again(const Session& session, TokenKey key, const Template& wanted = {});

// With SHA-256, and PKCS#1 v1.5 for RSA. Returns the token's code, and throws if it gave a
// signature that OpenSSL rejects. Every call signs another message.
CK_RV try_signing(const Session& session, const TokenKey& key);

// `signature` is in PKCS#11's form. With no `digest_name`, `data` is signed as it is.
bool openssl_verifies(EVP_PKEY& key, const char* digest_name, ByteView data, ByteView signature,
                      int rsa_padding = 0);
// OAEP uses SHA-256.
Bytes openssl_encrypt(EVP_PKEY& key, int padding, ByteView plaintext);

// Returns the token's code, and throws if OpenSSL, as `peer`, finds another secret.
CK_RV try_deriving(const Session& session, CK_MECHANISM how, CK_OBJECT_HANDLE key, EVP_PKEY& peer,
                   EVP_PKEY& public_key);
// The same for ECDH with a new peer.
CK_RV try_agreeing(const Session& session, const TokenKey& key);

}  // namespace qhsm::test
