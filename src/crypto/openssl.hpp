// OpenSSL, used as a guest: a private library context, and nothing global changed.
//
// A host's default ENGINE takes over EVP_PKEY, RSA_new, EC_KEY_new, DSA_new and DH_new even in a
// private context. So RSA, EC, DSA and DH use only BIGNUM, EC_GROUP and EC_POINT.
#pragma once

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/owned.hpp"

namespace qhsm {

// Never destroyed. Whatever OpenSSL draws at random in it comes from the hedge.
OSSL_LIB_CTX* library_context();

using Bignum = Owned<BIGNUM, BN_clear_free>;
using BignumContext = Owned<BN_CTX, BN_CTX_free>;
using CipherContext = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;
using EcPoint = Owned<EC_POINT, EC_POINT_clear_free>;
using Pkey = Owned<EVP_PKEY, EVP_PKEY_free>;

// Drops what OpenSSL adds to this thread's error queue during its life, so that the host finds the
// queue as it left it. Put one around calls whose failure is an ordinary outcome.
class ErrorMark {
 public:
  ErrorMark();
  ErrorMark(const ErrorMark&) = delete;
  ErrorMark& operator=(const ErrorMark&) = delete;
  ~ErrorMark();
};

// Throws CKR_FUNCTION_FAILED, naming `what` and OpenSSL's reason.
[[noreturn]] void fail_openssl(const char* what);

// For calls that fail only when something is broken. They return a positive number or a pointer.
inline void check(int result, const char* what) {
  if (result <= 0) fail_openssl(what);
}
template <class T>
T* check(T* result, const char* what) {
  if (result == nullptr) fail_openssl(what);
  return result;
}

// By OpenSSL's name, such as "AES-256-GCM". Each is fetched once and never freed; later calls scan
// a short list without a lock.
const EVP_CIPHER* fetch_cipher(std::string_view name);

// A named Weierstrass curve, made once and never freed.
const EC_GROUP* ec_group(int nid);

BignumContext new_bignum_context();
Bignum new_bignum();
Bignum to_bignum(ByteView big_endian);
// With no leading zeros.
Bytes to_bytes(const BIGNUM& number);

}  // namespace qhsm
