#include "threshold/oracle.hpp"

#include <openssl/core_names.h>
#include <openssl/dh.h>
#include <openssl/dsa.h>
#include <openssl/ec.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <unistd.h>

#include <atomic>

namespace qhsm::test {
namespace {

using Context = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using Number = Owned<BIGNUM, BN_free>;

void ok(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("OpenSSL: ") + what);
}

bool is_rsa(const std::string& kind) { return kind.starts_with("rsa"); }
bool is_edwards(const std::string& kind) { return kind.starts_with("ED"); }
bool is_montgomery(const std::string& kind) { return kind.starts_with('X'); }
bool is_raw(const std::string& kind) { return is_edwards(kind) || is_montgomery(kind); }

Number number_of(ByteView bytes) {
  return Number(BN_bin2bn(bytes.data(), static_cast<int>(bytes.size()), nullptr));
}

Bytes octets_in(const EVP_PKEY& key, const char* name) {
  Bytes value(256);
  std::size_t size = 0;
  ok(EVP_PKEY_get_octet_string_param(&key, name, value.data(), value.size(), &size) == 1, name);
  value.resize(size);
  return value;
}

Bytes point_in(const Bytes& octet_string) {
  const std::uint8_t* at = octet_string.data();
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> decoded(
      d2i_ASN1_OCTET_STRING(nullptr, &at, static_cast<long>(octet_string.size())));
  ok(decoded != nullptr, "CKA_EC_POINT is no OCTET STRING");
  return {decoded->data, decoded->data + decoded->length};
}

OpensslKey public_key_of(const Session& session, const std::string& kind, CK_OBJECT_HANDLE object) {
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> build(OSSL_PARAM_BLD_new());
  Number modulus;
  Number exponent;
  Bytes point;
  if (is_rsa(kind)) {
    modulus = number_of(session.get(object, CKA_MODULUS));
    exponent = number_of(session.get(object, CKA_PUBLIC_EXPONENT));
    OSSL_PARAM_BLD_push_BN(build.get(), "n", modulus.get());
    OSSL_PARAM_BLD_push_BN(build.get(), "e", exponent.get());
  } else {
    point = point_in(session.get(object, CKA_EC_POINT));
    if (!is_raw(kind)) OSSL_PARAM_BLD_push_utf8_string(build.get(), "group", kind.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(build.get(), "pub", point.data(), point.size());
  }
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(build.get()));
  const char* algorithm = is_rsa(kind) ? "RSA" : is_raw(kind) ? kind.c_str() : "EC";
  const Context context(EVP_PKEY_CTX_new_from_name(nullptr, algorithm, nullptr));
  EVP_PKEY* key = nullptr;
  ok(EVP_PKEY_fromdata_init(context.get()) == 1 &&
         EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get()) == 1,
     "the token's public key is invalid");
  return OpensslKey(key);
}

Bytes der_of_pair(ByteView signature) {
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), number_of(signature.first(signature.size() / 2)).release(),
                 number_of(signature.subspan(signature.size() / 2)).release());
  Bytes der(i2d_ECDSA_SIG(pair.get(), nullptr));
  std::uint8_t* end = der.data();
  i2d_ECDSA_SIG(pair.get(), &end);
  return der;
}

}  // namespace

OpensslKey openssl_rsa_key(unsigned bits, unsigned exponent) {
  const Context context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  const OSSL_PARAM parameters[] = {OSSL_PARAM_uint("bits", &bits), OSSL_PARAM_uint("e", &exponent),
                                   OSSL_PARAM_END};
  EVP_PKEY* key = nullptr;
  ok(EVP_PKEY_keygen_init(context.get()) == 1 &&
         EVP_PKEY_CTX_set_params(context.get(), parameters) == 1 &&
         EVP_PKEY_generate(context.get(), &key) == 1,
     "RSA key generation");
  return OpensslKey(key);
}

OpensslKey openssl_key(const std::string& kind) {
  if (is_rsa(kind)) return openssl_rsa_key(std::stoi(kind.substr(3)), 65537);
  OpensslKey key(is_raw(kind) ? EVP_PKEY_Q_keygen(nullptr, nullptr, kind.c_str())
                              : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", kind.c_str()));
  ok(key != nullptr, "key generation");
  return key;
}

OpensslKey openssl_key_in_group(const std::string& algorithm) {
  const Context chooser(EVP_PKEY_CTX_new_from_name(nullptr, algorithm.c_str(), nullptr));
  EVP_PKEY* made = nullptr;
  ok(EVP_PKEY_paramgen_init(chooser.get()) == 1 &&
         (algorithm == "DH" ? EVP_PKEY_CTX_set_group_name(chooser.get(), "ffdhe2048")
                            : EVP_PKEY_CTX_set_dsa_paramgen_bits(chooser.get(), 1024)) == 1 &&
         EVP_PKEY_paramgen(chooser.get(), &made) == 1,
     "choosing a group");
  const OpensslKey group(std::exchange(made, nullptr));
  const Context maker(EVP_PKEY_CTX_new(group.get(), nullptr));
  ok(EVP_PKEY_keygen_init(maker.get()) == 1 && EVP_PKEY_keygen(maker.get(), &made) == 1,
     "key generation");
  return OpensslKey(made);
}

Bytes number_in(const EVP_PKEY& key, const char* name) {
  BIGNUM* raw = nullptr;
  ok(EVP_PKEY_get_bn_param(&key, name, &raw) == 1, name);
  const Number number(raw);
  Bytes bytes(BN_num_bytes(raw));
  BN_bn2bin(raw, bytes.data());
  return bytes;
}

Template private_template(const EVP_PKEY& key) {
  const Template common{{CKA_CLASS, CKO_PRIVATE_KEY}};
  if (EVP_PKEY_is_a(&key, "RSA") == 1) {
    return common + Template{{CKA_KEY_TYPE, CKK_RSA},
                             {CKA_MODULUS, number_in(key, "n")},
                             {CKA_PUBLIC_EXPONENT, number_in(key, "e")},
                             {CKA_PRIVATE_EXPONENT, number_in(key, "d")},
                             {CKA_PRIME_1, number_in(key, "rsa-factor1")},
                             {CKA_PRIME_2, number_in(key, "rsa-factor2")},
                             {CKA_EXPONENT_1, number_in(key, "rsa-exponent1")},
                             {CKA_EXPONENT_2, number_in(key, "rsa-exponent2")},
                             {CKA_COEFFICIENT, number_in(key, "rsa-coefficient1")}};
  }
  if (EVP_PKEY_is_a(&key, "EC") == 1) {
    char curve[64];
    ok(EVP_PKEY_get_group_name(&key, curve, sizeof curve, nullptr) == 1, "the curve's name");
    return common + Template{{CKA_KEY_TYPE, CKK_EC},
                             {CKA_EC_PARAMS, curve_oid(curve)},
                             {CKA_VALUE, number_in(key, "priv")}};
  }
  const char* name = OBJ_nid2sn(EVP_PKEY_get_id(&key));
  return common + Template{{CKA_KEY_TYPE, is_edwards(name) ? CKK_EC_EDWARDS : CKK_EC_MONTGOMERY},
                           {CKA_EC_PARAMS, curve_oid(name)},
                           {CKA_VALUE, octets_in(key, "priv")}};
}

Template natural_uses(const std::string& kind) {
  if (is_rsa(kind)) return {{CKA_SIGN, true}, {CKA_DECRYPT, true}, {CKA_UNWRAP, true}};
  return {{CKA_SIGN, !is_montgomery(kind)}, {CKA_DERIVE, !is_edwards(kind)}};
}

TokenKey generate_key(const Session& session, const std::string& kind, const Template& more) {
  Template both = Template{{CKA_TOKEN, true}, {CKA_LABEL, kind}};
  const Template secret = both + natural_uses(kind) + more;
  const CK_ATTRIBUTE* fields = more.data();
  for (const CK_ATTRIBUTE& field : std::span(fields, more.size())) {
    if (field.type != CKA_TOKEN && field.type != CKA_LABEL && field.type != CKA_ID) continue;
    const ByteView value(static_cast<const std::uint8_t*>(field.pValue), field.ulValueLen);
    both = both + Template{{field.type, to_bytes(value)}};
  }
  const CK_MECHANISM_TYPE how = is_rsa(kind)          ? CKM_RSA_PKCS_KEY_PAIR_GEN
                                : is_edwards(kind)    ? CKM_EC_EDWARDS_KEY_PAIR_GEN
                                : is_montgomery(kind) ? CKM_EC_MONTGOMERY_KEY_PAIR_GEN
                                                      : CKM_EC_KEY_PAIR_GEN;
  const Template size = is_rsa(kind) ? Template{{CKA_MODULUS_BITS, std::stoi(kind.substr(3))}}
                                     : Template{{CKA_EC_PARAMS, curve_oid(kind.c_str())}};
  const KeyHandles pair = session.generate_pair(mechanism(how), both + size, secret);
  return {pair.private_key, kind, public_key_of(session, kind, pair.public_key)};
}

TokenKey import_key(const Session& session, const std::string& kind, const Template& more) {
  return import_key(session, kind, openssl_key(kind), more);
}

TokenKey import_key(const Session& session, const std::string& kind, OpensslKey key,
                    const Template& more) {
  const CK_OBJECT_HANDLE handle =
      session.create(private_template(*key) + Template{{CKA_TOKEN, true}, {CKA_LABEL, kind}} +
                     natural_uses(kind) + more);
  return {handle, kind, std::move(key)};
}

TokenKey find_again(const Session& session, TokenKey key, const Template& wanted) {
  const auto found =
      session.find(Template{{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_LABEL, key.kind}} + wanted);
  if (found.size() != 1) {
    throw std::runtime_error(std::to_string(found.size()) + " keys match " + key.kind);
  }
  key.handle = found[0];
  return key;
}

bool openssl_verifies(EVP_PKEY& key, const char* digest_name, ByteView data, ByteView signature,
                      int rsa_padding) {
  const bool is_ecdsa = EVP_PKEY_is_a(&key, "EC") == 1;
  const Bytes encoded =
      is_ecdsa || EVP_PKEY_is_a(&key, "DSA") == 1 ? der_of_pair(signature) : to_bytes(signature);
  if (is_ecdsa && digest_name == nullptr) {
    const Context context(EVP_PKEY_CTX_new(&key, nullptr));
    ok(EVP_PKEY_verify_init(context.get()) == 1, "EVP_PKEY_verify_init");
    return EVP_PKEY_verify(context.get(), encoded.data(), encoded.size(), data.data(),
                           data.size()) == 1;
  }
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* inner = nullptr;
  ok(EVP_DigestVerifyInit_ex(context.get(), &inner, digest_name, nullptr, nullptr, &key, nullptr) ==
         1,
     "EVP_DigestVerifyInit");
  if (rsa_padding != 0) ok(EVP_PKEY_CTX_set_rsa_padding(inner, rsa_padding) == 1, "padding");
  return EVP_DigestVerify(context.get(), encoded.data(), encoded.size(), data.data(),
                          data.size()) == 1;
}

Bytes openssl_encrypt(EVP_PKEY& key, int padding, ByteView plaintext) {
  const Context context(EVP_PKEY_CTX_new(&key, nullptr));
  ok(EVP_PKEY_encrypt_init(context.get()) == 1 &&
         EVP_PKEY_CTX_set_rsa_padding(context.get(), padding) == 1,
     "EVP_PKEY_encrypt_init");
  if (padding == RSA_PKCS1_OAEP_PADDING) EVP_PKEY_CTX_set_rsa_oaep_md(context.get(), EVP_sha256());
  Bytes ciphertext(EVP_PKEY_get_size(&key));
  std::size_t size = ciphertext.size();
  ok(EVP_PKEY_encrypt(context.get(), ciphertext.data(), &size, plaintext.data(),
                      plaintext.size()) == 1,
     "EVP_PKEY_encrypt");
  return ciphertext;
}

CK_RV try_signing(const Session& session, const TokenKey& key) {
  static std::atomic<unsigned> count = 0;
  const std::string message = std::to_string(getpid()) + ":" + std::to_string(count++);
  CK_MECHANISM how = mechanism(is_rsa(key.kind)       ? CKM_SHA256_RSA_PKCS
                               : is_edwards(key.kind) ? CKM_EDDSA
                                                      : CKM_ECDSA_SHA256);
  if (const CK_RV rv = p11().C_SignInit(session, &how, key.handle); rv != CKR_OK) return rv;
  Bytes signature(1024);
  CK_ULONG size = signature.size();
  const CK_RV rv = p11().C_Sign(session, in(message), message.size(), signature.data(), &size);
  if (rv != CKR_OK) return rv;
  signature.resize(size);
  ok(openssl_verifies(*key.public_key, is_edwards(key.kind) ? nullptr : "SHA256", bytes_of(message),
                      signature),
     "the token released a wrong signature");
  return CKR_OK;
}

CK_RV try_agreeing(const Session& session, const TokenKey& key) {
  const OpensslKey peer = openssl_key(key.kind);
  Bytes point = octets_in(*peer, "encoded-pub-key");
  CK_ECDH1_DERIVE_PARAMS parameter{CKD_NULL, 0, nullptr, point.size(), point.data()};
  return try_deriving(session, mechanism(CKM_ECDH1_DERIVE, parameter), key.handle, *peer,
                      *key.public_key);
}

CK_RV try_deriving(const Session& session, CK_MECHANISM how, CK_OBJECT_HANDLE key, EVP_PKEY& peer,
                   EVP_PKEY& public_key) {
  const Context context(EVP_PKEY_CTX_new(&peer, nullptr));
  Bytes expected(256);
  std::size_t size = expected.size();
  ok(EVP_PKEY_derive_init(context.get()) == 1 &&
         (how.mechanism != CKM_DH_PKCS_DERIVE || EVP_PKEY_CTX_set_dh_pad(context.get(), 1) == 1) &&
         EVP_PKEY_derive_set_peer(context.get(), &public_key) == 1 &&
         EVP_PKEY_derive(context.get(), expected.data(), &size) == 1,
     "EVP_PKEY_derive");
  expected.resize(size);

  const Template wanted{{CKA_CLASS, CKO_SECRET_KEY},
                        {CKA_KEY_TYPE, CKK_GENERIC_SECRET},
                        {CKA_SENSITIVE, false},
                        {CKA_EXTRACTABLE, true}};
  CK_OBJECT_HANDLE secret = 0;
  const CK_RV rv = p11().C_DeriveKey(session, &how, key, wanted.data(), wanted.size(), &secret);
  if (rv != CKR_OK) return rv;
  ok(session.get(secret, CKA_VALUE) == expected, "the token derived a wrong secret");
  return p11().C_DestroyObject(session, secret);
}

}  // namespace qhsm::test
