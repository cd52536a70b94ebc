#include "fixture.hpp"

#include <openssl/x509.h>

#include <algorithm>
#include <random>

namespace qhsm::test {
namespace {

void in_parts(ByteView data, std::size_t step, const std::function<void(ByteView)>& take) {
  for (std::size_t at = 0; at < data.size(); at += step) {
    take(data.subspan(at, std::min(step, data.size() - at)));
  }
}

// Makes a call with no buffer, with a short one, and then with one that holds `input`.
Bytes output_of(ByteView input, const std::function<CK_RV(CK_BYTE*, CK_BYTE*, CK_ULONG*)>& call) {
  CK_ULONG size = 0;
  must(call(in(input), nullptr, &size), "a length query");
  Bytes buffer = to_bytes(input);
  buffer.resize(std::max<std::size_t>(size, input.size()) + 1);
  size = 0;
  CK_RV rv = call(buffer.data(), buffer.data(), &size);
  if (rv == CKR_BUFFER_TOO_SMALL) rv = call(buffer.data(), buffer.data(), &size);
  must(rv, "a call with room for its result");
  buffer.resize(size);
  return buffer;
}

Bytes cipher_in_parts(CK_SESSION_HANDLE session, CK_C_EncryptUpdate update, CK_C_EncryptFinal end,
                      ByteView data, std::size_t step) {
  Bytes result;
  in_parts(data, step, [&](ByteView part) {
    result = concat({result, output_of(part, [&](CK_BYTE* from, CK_BYTE* to, CK_ULONG* size) {
                       return update(session, from, part.size(), to, size);
                     })});
  });
  return concat({result, output_of({}, [&](CK_BYTE*, CK_BYTE* to, CK_ULONG* size) {
                   return end(session, to, size);
                 })});
}

CK_RV attempt(CK_SESSION_HANDLE session, CK_C_EncryptInit init, CK_C_Encrypt call, CK_MECHANISM how,
              CK_OBJECT_HANDLE key, ByteView data) {
  const CK_RV rv = init(session, &how, key);
  Bytes result(data.size() + 2048);
  CK_ULONG size = result.size();
  return rv != CKR_OK ? rv : call(session, in(data), data.size(), result.data(), &size);
}

}  // namespace

Bytes hex(std::string_view digits) { return from_hex(digits).value(); }

Bytes sample(std::size_t size, unsigned seed) {
  std::mt19937 generator(seed);
  Bytes bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(generator());
  return bytes;
}

Bytes slice(const Bytes& bytes, std::size_t from, std::size_t size) {
  return to_bytes(ByteView(bytes).subspan(from, size));
}

Bytes flipped(Bytes bytes, std::size_t at) {
  bytes.at(at) ^= 1U;
  return bytes;
}

Bytes HashCase::of(ByteView data) const {
  Bytes result(size());
  EXPECT_EQ(EVP_Digest(data.data(), data.size(), result.data(), nullptr, md(), nullptr), 1);
  return result;
}

#define MAC_NAMES(H) CKM_##H, CKM_##H##_HMAC, CKM_##H##_HMAC_GENERAL, CKM_##H##_KEY_DERIVATION
#define SIGNATURE_NAMES(H)                                                                      \
  CKG_MGF1_##H, CKD_##H##_KDF, CKD_##H##_KDF_SP800, CKM_##H##_RSA_PKCS, CKM_##H##_RSA_PKCS_PSS, \
      CKM_ECDSA_##H, CKM_DSA_##H

const std::vector<HashCase>& hashes() {
  static const std::vector<HashCase> all = {
      {"MD5", CKM_MD5, CKM_MD5_HMAC, CKM_MD5_HMAC_GENERAL},
      {"SHA1", CKM_SHA_1, CKM_SHA_1_HMAC, CKM_SHA_1_HMAC_GENERAL, CKM_SHA1_KEY_DERIVATION,
       CKP_PKCS5_PBKD2_HMAC_SHA1, CKG_MGF1_SHA1, CKD_SHA1_KDF, CKD_SHA1_KDF_SP800,
       CKM_SHA1_RSA_PKCS, CKM_SHA1_RSA_PKCS_PSS, CKM_ECDSA_SHA1, CKM_DSA_SHA1},
      {"SHA224", MAC_NAMES(SHA224), CKP_PKCS5_PBKD2_HMAC_SHA224, SIGNATURE_NAMES(SHA224)},
      {"SHA256", MAC_NAMES(SHA256), CKP_PKCS5_PBKD2_HMAC_SHA256, SIGNATURE_NAMES(SHA256)},
      {"SHA384", MAC_NAMES(SHA384), CKP_PKCS5_PBKD2_HMAC_SHA384, SIGNATURE_NAMES(SHA384)},
      {"SHA512", MAC_NAMES(SHA512), CKP_PKCS5_PBKD2_HMAC_SHA512, SIGNATURE_NAMES(SHA512)},
      {"SHA512-224", MAC_NAMES(SHA512_224), CKP_PKCS5_PBKD2_HMAC_SHA512_224},
      {"SHA512-256", MAC_NAMES(SHA512_256), CKP_PKCS5_PBKD2_HMAC_SHA512_256},
      {"SHA3-224", MAC_NAMES(SHA3_224), 0, SIGNATURE_NAMES(SHA3_224)},
      {"SHA3-256", MAC_NAMES(SHA3_256), 0, SIGNATURE_NAMES(SHA3_256)},
      {"SHA3-384", MAC_NAMES(SHA3_384), 0, SIGNATURE_NAMES(SHA3_384)},
      {"SHA3-512", MAC_NAMES(SHA3_512), 0, SIGNATURE_NAMES(SHA3_512)},
  };
  return all;
}

std::vector<HashCase> signature_hashes() {
  std::vector<HashCase> some = hashes();
  std::erase_if(some, [](const HashCase& hash) { return hash.mgf1 == 0; });
  return some;
}

const Template& readable() {
  static const Template fields{{CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}};
  return fields;
}

CK_OBJECT_HANDLE MechanismTest::secret(CK_KEY_TYPE type, const Bytes& value,
                                       const Template& more) const {
  Template key{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, type}, {CKA_VALUE, value}};
  for (const auto use :
       {CKA_ENCRYPT, CKA_DECRYPT, CKA_SIGN, CKA_VERIFY, CKA_WRAP, CKA_UNWRAP, CKA_DERIVE}) {
    key = key + Template{{use, true}};
  }
  return session.create(key + readable() + more);
}

Bytes MechanismTest::encrypt_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                                      std::size_t step) {
  must(p11().C_EncryptInit(session, &how, key), "C_EncryptInit");
  return cipher_in_parts(session, p11().C_EncryptUpdate, p11().C_EncryptFinal, data, step);
}

Bytes MechanismTest::decrypt_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                                      std::size_t step) {
  must(p11().C_DecryptInit(session, &how, key), "C_DecryptInit");
  return cipher_in_parts(session, p11().C_DecryptUpdate, p11().C_DecryptFinal, data, step);
}

Bytes MechanismTest::sign_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                                   std::size_t step) {
  must(p11().C_SignInit(session, &how, key), "C_SignInit");
  in_parts(data, step, [&](ByteView part) {
    must(p11().C_SignUpdate(session, in(part), part.size()), "C_SignUpdate");
  });
  return output_of({}, [&](CK_BYTE*, CK_BYTE* to, CK_ULONG* size) {
    return p11().C_SignFinal(session, to, size);
  });
}

CK_RV MechanismTest::verify_in_parts(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                                     ByteView signature, std::size_t step) {
  must(p11().C_VerifyInit(session, &how, key), "C_VerifyInit");
  in_parts(data, step, [&](ByteView part) {
    must(p11().C_VerifyUpdate(session, in(part), part.size()), "C_VerifyUpdate");
  });
  return p11().C_VerifyFinal(session, in(signature), signature.size());
}

void MechanismTest::expect_cipher(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& plain,
                                  const Bytes& encrypted) {
  SCOPED_TRACE(testing::Message() << "mechanism " << how.mechanism << ", size " << plain.size());
  EXPECT_EQ(session.encrypt(how, key, plain), encrypted);
  EXPECT_EQ(session.decrypt(how, key, encrypted), plain);
  for (const std::size_t step : {1, 7, 16, 41, 5000}) {
    if (plain.size() / step > 200) continue;
    EXPECT_EQ(encrypt_in_parts(how, key, plain, step), encrypted) << step;
    EXPECT_EQ(decrypt_in_parts(how, key, encrypted, step), plain) << step;
  }
}

void MechanismTest::expect_mac(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& data,
                               const Bytes& mac) {
  SCOPED_TRACE(testing::Message() << "mechanism " << how.mechanism << ", size " << data.size());
  EXPECT_EQ(session.sign(how, key, data), mac);
  for (const std::size_t step : {7, 16, 1100}) EXPECT_EQ(sign_in_parts(how, key, data, step), mac);
  expect_verifies(how, key, data, mac);
}

void MechanismTest::expect_verifies(CK_MECHANISM how, CK_OBJECT_HANDLE key, const Bytes& data,
                                    const Bytes& signature) {
  EXPECT_OK(session.verify(how, key, data, signature));
  EXPECT_OK(verify_in_parts(how, key, data, signature, 13));
  const Bytes other = data.empty() ? Bytes{0} : flipped(data, 0);
  EXPECT_EQ(session.verify(how, key, other, signature), CKR_SIGNATURE_INVALID);
  EXPECT_EQ(session.verify(how, key, data, flipped(signature, signature.size() - 1)),
            CKR_SIGNATURE_INVALID);
  EXPECT_EQ(session.verify(how, key, data, slice(signature, 0, signature.size() - 1)),
            CKR_SIGNATURE_LEN_RANGE);
}

CK_RV MechanismTest::try_encrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) {
  return attempt(session, p11().C_EncryptInit, p11().C_Encrypt, how, key, data);
}

CK_RV MechanismTest::try_decrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) {
  return attempt(session, p11().C_DecryptInit, p11().C_Decrypt, how, key, data);
}

CK_RV MechanismTest::try_sign(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) {
  return attempt(session, p11().C_SignInit, p11().C_Sign, how, key, data);
}

CK_RV MechanismTest::try_derive(CK_MECHANISM how, CK_OBJECT_HANDLE base, const Template& key,
                                CK_OBJECT_HANDLE* derived) {
  CK_OBJECT_HANDLE unused = 0;
  return p11().C_DeriveKey(session, &how, base, key.data(), key.size(),
                           derived != nullptr ? derived : &unused);
}

Bytes MechanismTest::derive(CK_MECHANISM how, CK_OBJECT_HANDLE base, CK_ULONG size) {
  CK_OBJECT_HANDLE derived = 0;
  must(try_derive(how, base, size == 0 ? readable() : readable() + Template{{CKA_VALUE_LEN, size}},
                  &derived),
       "C_DeriveKey");
  return value_of(derived);
}

CK_RV MechanismTest::try_wrap(CK_MECHANISM how, CK_OBJECT_HANDLE wrapping, CK_OBJECT_HANDLE key,
                              Bytes* wrapped) {
  CK_ULONG size = 0;
  CK_RV rv = p11().C_WrapKey(session, &how, wrapping, key, nullptr, &size);
  if (rv != CKR_OK || wrapped == nullptr) return rv;
  wrapped->resize(size);
  rv = p11().C_WrapKey(session, &how, wrapping, key, wrapped->data(), &size);
  wrapped->resize(size);
  return rv;
}

Bytes MechanismTest::wrap(CK_MECHANISM how, CK_OBJECT_HANDLE wrapping, CK_OBJECT_HANDLE key) {
  Bytes wrapped;
  must(try_wrap(how, wrapping, key, &wrapped), "C_WrapKey");
  return wrapped;
}

CK_RV MechanismTest::try_unwrap(CK_MECHANISM how, CK_OBJECT_HANDLE unwrapping, ByteView wrapped,
                                const Template& key, CK_OBJECT_HANDLE* unwrapped) {
  const Template whole =
      Template{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_GENERIC_SECRET}} + readable() + key;
  CK_OBJECT_HANDLE unused = 0;
  return p11().C_UnwrapKey(session, &how, unwrapping, in(wrapped), wrapped.size(), whole.data(),
                           whole.size(), unwrapped != nullptr ? unwrapped : &unused);
}

Bytes MechanismTest::unwrap_value(CK_MECHANISM how, CK_OBJECT_HANDLE unwrapping, ByteView wrapped,
                                  const Template& more) {
  CK_OBJECT_HANDLE key = 0;
  must(try_unwrap(how, unwrapping, wrapped, more, &key), "C_UnwrapKey");
  return value_of(key);
}

Template MechanismTest::domain(CK_MECHANISM_TYPE generator, int bits) {
  const CK_OBJECT_HANDLE made = session.generate(mechanism(generator), {{CKA_PRIME_BITS, bits}});
  const Bytes prime = session.get(made, CKA_PRIME);
  EXPECT_EQ(bit_length(prime), static_cast<std::size_t>(bits));
  Template fields{{CKA_PRIME, prime}, {CKA_BASE, session.get(made, CKA_BASE)}};
  if (generator != CKM_DSA_PARAMETER_GEN) return fields;
  return fields + Template{{CKA_SUBPRIME, session.get(made, CKA_SUBPRIME)}};
}

MechanismTest::Twins MechanismTest::twins(CK_MECHANISM_TYPE generator, const Template& public_key) {
  const KeyHandles pair = session.generate_pair(mechanism(generator), public_key, readable());
  const CK_MECHANISM kwp = mechanism(CKM_AES_KEY_WRAP_KWP);
  const CK_OBJECT_HANDLE transport = secret(CKK_AES, sample(16));
  const Bytes pkcs8 = session.decrypt(kwp, transport, wrap(kwp, transport, pair.private_key));
  const std::uint8_t* next = pkcs8.data();
  const Pkey key(d2i_AutoPrivateKey(nullptr, &next, static_cast<long>(pkcs8.size())),
                 EVP_PKEY_free);
  if (!key) throw std::runtime_error("OpenSSL cannot read the unwrapped key");
  return {pair, key};
}

MechanismTest::Twins MechanismTest::rsa_twins(int bits) {
  return twins(CKM_RSA_PKCS_KEY_PAIR_GEN, {{CKA_MODULUS_BITS, bits}});
}

MechanismTest::Twins MechanismTest::curve_twins(const std::string& name) {
  const CK_MECHANISM_TYPE generator = name.starts_with("ED")  ? CKM_EC_EDWARDS_KEY_PAIR_GEN
                                      : name.starts_with("X") ? CKM_EC_MONTGOMERY_KEY_PAIR_GEN
                                                              : CKM_EC_KEY_PAIR_GEN;
  return twins(generator, {{CKA_EC_PARAMS, curve_oid(name.c_str())}});
}

}  // namespace qhsm::test
