// OpenSSL's objects have no way to take a signature that was made elsewhere, so the structures of
// RFC 2986 and RFC 5280 are written out here.
#include "formats/signing.hpp"

#include <openssl/x509v3.h>

#include "crypto/der.hpp"
#include "crypto/hedge.hpp"
#include "formats/certificate.hpp"
#include "formats/der.hpp"

namespace qhsm::cli {
namespace {

using der::Element;
using der::sequence;
using der::Tag;

constexpr Tag kSet{0x31};
constexpr Tag kField3{0xa3};
constexpr std::uint8_t kVersion3[] = {2};

Element oid(int nid) { return {Tag::oid, {der::oid_of(nid)}}; }

// `value` is in the words of OpenSSL's configuration files.
Bytes worded_extension(int nid, const char* value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> made(
      X509V3_EXT_nconf_nid(nullptr, nullptr, nid, value));
  return to_der(i2d_X509_EXTENSION, made.get());
}

Bytes extension(int nid, ByteView value) {
  return to_bytes(sequence({oid(nid), der::octet_string(value)}));
}

Bytes extensions_for(const Identity& identity) {
  const ByteView names = identity.alternative_names;
  return concat({worded_extension(NID_basic_constraints,
                                  identity.is_ca ? "critical,CA:TRUE" : "critical,CA:FALSE"),
                 identity.is_ca ? worded_extension(NID_key_usage,
                                                   "critical,keyCertSign,cRLSign,digitalSignature")
                                : Bytes(),
                 names.empty() ? Bytes() : extension(NID_subject_alt_name, sequence({names}))});
}

Bytes days_from_now(unsigned days) {
  const Owned<ASN1_TIME, ASN1_TIME_free> time(
      X509_time_adj_ex(nullptr, static_cast<int>(days), 0, nullptr));
  return to_der(i2d_ASN1_TIME, time.get());
}

struct Scheme {
  int nid;
  CK_MECHANISM_TYPE mechanism;
};

Scheme scheme_for(const PublicKey& key) {
  switch (key.type) {
    case KeyType::rsa:
      return {NID_sha256WithRSAEncryption, CKM_SHA256_RSA_PKCS};
    case KeyType::dsa:
      return {NID_dsa_with_SHA256, CKM_DSA_SHA256};
    case KeyType::ec:
      if (key.bits() > 384) return {NID_ecdsa_with_SHA512, CKM_ECDSA_SHA512};
      if (key.bits() > 256) return {NID_ecdsa_with_SHA384, CKM_ECDSA_SHA384};
      return {NID_ecdsa_with_SHA256, CKM_ECDSA_SHA256};
    case KeyType::edwards:
      return {curve_info(key.curve).nid, CKM_EDDSA};
    default:
      throw std::runtime_error("this key is for key agreement and cannot sign");
  }
}

Element algorithm_for(const PublicKey& key) {
  const Element name = oid(scheme_for(key).nid);
  return key.type == KeyType::rsa ? sequence({name, Element(Tag::null, {})}) : sequence({name});
}

Bytes with_signature(ByteView body, const PublicKey& key, const Signer& sign) {
  Bytes signature = sign(scheme_for(key).mechanism, body);
  if (key.type == KeyType::ec || key.type == KeyType::dsa) {
    // PKCS#11 gives r then s; X.509 wants a sequence of two integers.
    const ByteView both = signature;
    const std::size_t half = both.size() / 2;
    signature = to_bytes(sequence({der::integer(both.first(half)), der::integer(both.last(half))}));
  }
  return to_bytes(sequence({body, algorithm_for(key), der::bit_string(signature)}));
}

void require_verified(bool verifies) {
  if (!verifies) throw std::runtime_error("the token's signature does not verify");
}

}  // namespace

Bytes make_request(const Identity& identity, const PublicKey& key, const Signer& sign) {
  const Element extensions =
      sequence({oid(NID_ext_req), Element(kSet, {sequence({extensions_for(identity)})})});
  const Element version1 = der::integer({});
  Bytes request = with_signature(
      sequence({version1, identity.subject, to_spki(key), Element(Tag::field0, {extensions})}), key,
      sign);
  const auto parsed = from_der<X509_REQ_free>(d2i_X509_REQ, request);
  require_verified(parsed &&
                   X509_REQ_verify(parsed.get(), X509_REQ_get0_pubkey(parsed.get())) == 1);
  return request;
}

Bytes make_self_signed(const Identity& identity, unsigned days, const PublicKey& key,
                       const Signer& sign) {
  Bytes serial(19);  // RFC 5280 allows 20 bytes, the sign's included.
  random_bytes("certificate serial", serial);
  const Element validity = sequence({days_from_now(0), days_from_now(days)});
  const Element extensions =
      sequence({extension(NID_subject_key_identifier, der::octet_string(key_identifier(key))),
                extensions_for(identity)});
  Bytes certificate =
      with_signature(sequence({Element(Tag::field0, {der::integer(kVersion3)}),
                               der::integer(serial), algorithm_for(key), identity.subject, validity,
                               identity.subject, to_spki(key), Element(kField3, {extensions})}),
                     key, sign);
  const auto parsed = from_der<X509_free>(d2i_X509, certificate);
  require_verified(parsed && X509_verify(parsed.get(), X509_get0_pubkey(parsed.get())) == 1);
  return certificate;
}

}  // namespace qhsm::cli
