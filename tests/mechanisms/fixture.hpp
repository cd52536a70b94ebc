// What the tests of the mechanisms share: sample data, and the calls in their several forms.
#pragma once

#include <openssl/evp.h>

#include <functional>
#include <memory>

#include "support/module.hpp"

namespace qhsm::test {

using Pkey = std::shared_ptr<EVP_PKEY>;

Bytes hex(std::string_view digits);
// The same for the same arguments.
Bytes sample(std::size_t size, unsigned seed = 1);
Bytes slice(const Bytes& bytes, std::size_t from, std::size_t size);
// With the lowest bit of one byte changed.
Bytes flipped(Bytes bytes, std::size_t at);

inline CK_MECHANISM with_bytes(CK_MECHANISM_TYPE type, const Bytes& parameter) {
  return {type, in(parameter), parameter.size()};
}

// A hash, by the names that the module and OpenSSL have for it. Zero where there is none.
struct HashCase {
  const char* name;
  CK_MECHANISM_TYPE digest, hmac, hmac_general, derivation;
  CK_ULONG pbkdf2_prf, mgf1, x963_kdf, sp800_kdf;
  CK_MECHANISM_TYPE rsa_pkcs1, rsa_pss, ecdsa, dsa;

  const EVP_MD* md() const { return EVP_get_digestbyname(name); }
  std::size_t size() const { return static_cast<std::size_t>(EVP_MD_get_size(md())); }
  Bytes of(ByteView data) const;
};
const std::vector<HashCase>& hashes();
// Those that signatures use.
std::vector<HashCase> signature_hashes();

// Not sensitive, and extractable.
const Template& readable();

class MechanismTest : public ModuleTest {
 protected:
  // Readable, with every use.
  CK_OBJECT_HANDLE secret(CK_KEY_TYPE type, const Bytes& value, const Template& more = {}) const;
  Bytes value_of(CK_OBJECT_HANDLE key) const { return session.get(key, CKA_VALUE); }

  // Each gives the data in parts of `step` bytes. The ciphers work in place, and ask for each
  // length and pass too short a buffer before they pass a good one.
  Bytes encrypt_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data, std::size_t step);
  Bytes decrypt_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data, std::size_t step);
  Bytes sign_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data, std::size_t step);
  CK_RV verify_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data, ByteView signature,
                        std::size_t step);

  // Both ways, in one part and in many.
  void expect_cipher(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& plain,
                     const Bytes& encrypted);
  void expect_mac(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& data, const Bytes& mac);
  // In one part and in many, and not for other data or with a changed signature.
  void expect_verifies(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& data,
                       const Bytes& signature);

  // The code of Init if that fails, or else of the call.
  CK_RV try_encrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data);
  CK_RV try_decrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data);
  CK_RV try_sign(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data);

  CK_RV try_derive(CK_MECHANISM how, CK_OBJECT_HANDLE base, const Template& key,
                   CK_OBJECT_HANDLE* derived = nullptr);
  // With no `size`, the mechanism's own.
  Bytes derive(CK_MECHANISM how, CK_OBJECT_HANDLE base, CK_ULONG size = 0);

  CK_RV try_wrap(CK_MECHANISM how, CK_OBJECT_HANDLE wrapping, CK_OBJECT_HANDLE key,
                 Bytes* wrapped = nullptr);
  Bytes wrap(CK_MECHANISM how, CK_OBJECT_HANDLE wrapping, CK_OBJECT_HANDLE key);
  CK_RV try_unwrap(CK_MECHANISM how, CK_OBJECT_HANDLE unwrapping, ByteView wrapped,
                   const Template& key, CK_OBJECT_HANDLE* unwrapped = nullptr);
  Bytes unwrap_value(CK_MECHANISM how, CK_OBJECT_HANDLE unwrapping, ByteView wrapped,
                     const Template& more = {});

  // A new DSA or DH group, as a key pair's template names it.
  Template domain(CK_MECHANISM_TYPE generator, int bits);

  // A pair made in the token, and the same key in OpenSSL, which reads it from wrapped PKCS#8.
  struct Twins : KeyHandles {
    Pkey openssl;
  };
  Twins twins(CK_MECHANISM_TYPE generator, const Template& public_key);
  Twins rsa_twins(int bits);
  // By OpenSSL's short name.
  Twins curve_twins(const std::string& name);
};

}  // namespace qhsm::test
