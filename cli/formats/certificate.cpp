#include "formats/certificate.hpp"

#include <fmt/core.h>
#include <openssl/ec.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "formats/der.hpp"
#include "formats/text.hpp"
#include "framework/command.hpp"

namespace qhsm::cli {
namespace {

using Name = Owned<X509_NAME, X509_NAME_free>;
using Pkey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Algorithm = Owned<X509_ALGOR, X509_ALGOR_free>;
using BitString = Owned<ASN1_BIT_STRING, ASN1_BIT_STRING_free>;

void free_extensions(X509_EXTENSIONS* list) {
  sk_X509_EXTENSION_pop_free(list, X509_EXTENSION_free);
}
using Extensions = Owned<X509_EXTENSIONS, free_extensions>;

void check(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL could not build the certificate or request");
}

int size_of(ByteView bytes) { return static_cast<int>(bytes.size()); }

std::string rfc4514(const X509_NAME* name) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  check(out &&
        X509_NAME_print_ex(out.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) >= 0);
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return size > 0 ? std::string(text, static_cast<std::size_t>(size)) : "";
}

std::string common_name_of(const X509_NAME* name) {
  const int index = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));
  const OnExit release([&] { OPENSSL_free(text); });
  return size > 0 ? std::string(text, text + size) : "";
}

// A backslash takes the next character as it is.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      parts.emplace_back();
    } else {
      if (text[i] == '\\' && i + 1 < text.size()) ++i;
      parts.back() += text[i];
    }
  }
  return parts;
}

int field_named(std::string field) {
  if (const int nid = OBJ_txt2nid(field.c_str()); nid != NID_undef) return nid;
  for (char& c : field) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return OBJ_txt2nid(field.c_str());
}

Name parse_name(std::string_view text) {
  const bool is_openssl_form = text.starts_with('/');
  std::vector<std::string> parts = is_openssl_form ? split(text.substr(1), '/') : split(text, ',');
  if (!is_openssl_form) std::ranges::reverse(parts);
  Name name(X509_NAME_new());
  for (const std::string_view part : parts) {
    const std::size_t equals = part.find('=');
    const int nid = field_named(std::string(trimmed(part.substr(0, equals))));
    const ByteView value = bytes_of(equals == part.npos ? "" : trimmed(part.substr(equals + 1)));
    if (nid == NID_undef || value.empty() ||
        X509_NAME_add_entry_by_NID(name.get(), nid, MBSTRING_UTF8, value.data(), size_of(value), -1,
                                   0) != 1) {
      throw UsageError(fmt::format(
          "'{}' is not a valid part of a subject; write it as in 'CN=example.org,O=A\\, Inc.,C=NL'",
          part));
    }
  }
  return name;
}

GENERAL_NAME* parse_alternative_name(std::string text) {
  constexpr std::pair<std::string_view, int> kPrefixes[] = {
      {"DNS:", GEN_DNS}, {"IP:", GEN_IPADD}, {"email:", GEN_EMAIL}, {"URI:", GEN_URI}};
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(a2i_IPADDRESS(text.c_str()));
  int type = address                         ? GEN_IPADD
             : text.find("://") != text.npos ? GEN_URI
             : text.find('@') != text.npos   ? GEN_EMAIL
                                             : GEN_DNS;
  for (const auto& [prefix, stated] : kPrefixes) {
    if (!same_ignoring_case(std::string_view(text).substr(0, prefix.size()), prefix)) continue;
    text.erase(0, prefix.size());
    type = stated;
    break;
  }
  const bool is_plain = !text.empty() && std::ranges::all_of(text, [&](char c) {
    return c > ' ' && c <= '~' && (type == GEN_URI || c != ',') && (type != GEN_DNS || c != ':');
  });
  GENERAL_NAME* name =
      is_plain ? a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, text.c_str(), 0) : nullptr;
  if (name != nullptr) return name;
  throw UsageError(fmt::format(
      "'{}' is not one host name, IP address, mail address or URI in ASCII; repeat --san for each",
      text));
}

Extensions extensions_for(const Identity& identity) {
  Extensions list(sk_X509_EXTENSION_new_null());
  const auto add = [&](X509_EXTENSION* extension) {
    check(extension != nullptr && sk_X509_EXTENSION_push(list.get(), extension) > 0);
  };
  add(X509V3_EXT_nconf_nid(nullptr, nullptr, NID_basic_constraints,
                           identity.is_ca ? "critical,CA:TRUE" : "critical,CA:FALSE"));
  if (identity.is_ca) {
    add(X509V3_EXT_nconf_nid(nullptr, nullptr, NID_key_usage,
                             "critical,keyCertSign,cRLSign,digitalSignature"));
  }
  if (identity.alternative_names.empty()) return list;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
  for (const std::string& text : identity.alternative_names) {
    check(sk_GENERAL_NAME_push(names.get(), parse_alternative_name(text)) > 0);
  }
  add(X509V3_EXT_i2d(NID_subject_alt_name, 0, names.get()));
  return list;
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

Algorithm algorithm_for(const PublicKey& key) {
  Algorithm algorithm(X509_ALGOR_new());
  const int parameters = key.type == KeyType::rsa ? V_ASN1_NULL : V_ASN1_UNDEF;
  check(algorithm && X509_ALGOR_set0(algorithm.get(), OBJ_nid2obj(scheme_for(key).nid), parameters,
                                     nullptr) == 1);
  return algorithm;
}

// PKCS#11 gives r then s; X.509 wants a sequence of two integers, for DSA as for ECDSA.
Bytes as_sequence(ByteView raw) {
  const int half = size_of(raw) / 2;
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  check(pair && ECDSA_SIG_set0(pair.get(), BN_bin2bn(raw.data(), half, nullptr),
                               BN_bin2bn(raw.data() + half, half, nullptr)) == 1);
  return to_der(i2d_ECDSA_SIG, pair.get());
}

void sign_into(ASN1_BIT_STRING* out, ByteView body, const PublicKey& key, const Signer& sign) {
  Bytes signature = sign(scheme_for(key).mechanism, body);
  if (key.type == KeyType::ec || key.type == KeyType::dsa) signature = as_sequence(signature);
  check(out != nullptr && ASN1_BIT_STRING_set(out, signature.data(), size_of(signature)) == 1);
  // No unused bits: OpenSSL would otherwise drop trailing zeros.
  out->flags = (out->flags & ~0x07L) | ASN1_STRING_FLAG_BITS_LEFT;
}

Pkey openssl_key(const PublicKey& key) {
  Pkey result = from_der<EVP_PKEY_free>(d2i_PUBKEY, to_spki(key));
  check(result != nullptr);
  return result;
}

void require_verified(int result) {
  if (result != 1) throw std::runtime_error("the token's signature does not verify");
}

}  // namespace

CertificateFacts read_certificate(ByteView der) {
  const auto certificate = from_der<X509_free>(d2i_X509, der);
  std::tm expiry{};
  if (!certificate || ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry) != 1) {
    throw std::runtime_error("a certificate is damaged");
  }
  const X509_NAME* subject = X509_get_subject_name(certificate.get());
  const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate.get());
  CertificateFacts facts{
      .subject = to_der(i2d_X509_NAME, subject),
      .issuer = to_der(i2d_X509_NAME, X509_get_issuer_name(certificate.get())),
      .serial = to_der(i2d_ASN1_INTEGER, serial),
      .serial_text = to_hex({serial->data, static_cast<std::size_t>(serial->length)}),
      .subject_text = rfc4514(subject),
      .common_name = common_name_of(subject),
      .not_after = timegm(&expiry)};
  try {
    facts.public_key = from_spki(to_der(i2d_X509_PUBKEY, X509_get_X509_PUBKEY(certificate.get())));
  } catch (const Error&) {
    facts.public_key.reset();
  }
  return facts;
}

Bytes serial_number_der(ByteView number) {
  const Owned<BIGNUM, BN_free> value(BN_bin2bn(number.data(), size_of(number), nullptr));
  check(value != nullptr);
  const Owned<ASN1_INTEGER, ASN1_INTEGER_free> serial(BN_to_ASN1_INTEGER(value.get(), nullptr));
  return to_der(i2d_ASN1_INTEGER, serial.get());
}

Bytes key_identifier(const PublicKey& key) {
  const auto info = from_der<X509_PUBKEY_free>(d2i_X509_PUBKEY, to_spki(key));
  const unsigned char* bits = nullptr;
  int size = 0;
  Bytes digest(SHA_DIGEST_LENGTH);
  check(info && X509_PUBKEY_get0_param(nullptr, &bits, &size, nullptr, info.get()) == 1 &&
        SHA1(bits, static_cast<std::size_t>(size), digest.data()) != nullptr);
  return digest;
}

Bytes make_request(const Identity& identity, const PublicKey& key, const Signer& sign) {
  const Pkey public_key = openssl_key(key);
  const Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  check(request && X509_REQ_set_version(request.get(), X509_REQ_VERSION_1) == 1 &&
        X509_REQ_set_subject_name(request.get(), parse_name(identity.subject).get()) == 1 &&
        X509_REQ_set_pubkey(request.get(), public_key.get()) == 1 &&
        X509_REQ_add_extensions(request.get(), extensions_for(identity).get()) == 1 &&
        X509_REQ_set1_signature_algo(request.get(), algorithm_for(key).get()) == 1);
  BitString signature(ASN1_BIT_STRING_new());
  sign_into(signature.get(), to_der(i2d_re_X509_REQ_tbs, request.get()), key, sign);
  X509_REQ_set0_signature(request.get(), signature.release());
  require_verified(X509_REQ_verify(request.get(), public_key.get()));
  return to_der(i2d_X509_REQ, request.get());
}

Bytes make_self_signed(const Identity& identity, unsigned days, const PublicKey& key,
                       const Signer& sign) {
  const Pkey public_key = openssl_key(key);
  const Name name = parse_name(identity.subject);
  const Owned<X509, X509_free> owned(X509_new());
  X509* certificate = owned.get();
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const Bytes id = key_identifier(key);
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> key_id(ASN1_OCTET_STRING_new());
  check(owned && serial && key_id && X509_set_version(certificate, X509_VERSION_3) == 1 &&
        BN_rand(serial.get(), 159, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
        BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
        X509_set_subject_name(certificate, name.get()) == 1 &&
        X509_set_issuer_name(certificate, name.get()) == 1 &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), 0) != nullptr &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), static_cast<int>(days), 0, nullptr) !=
            nullptr &&
        X509_set_pubkey(certificate, public_key.get()) == 1 &&
        ASN1_OCTET_STRING_set(key_id.get(), id.data(), size_of(id)) == 1 &&
        X509_add1_ext_i2d(certificate, NID_subject_key_identifier, key_id.get(), 0, 0) == 1);
  const Extensions extensions = extensions_for(identity);
  for (int i = 0; i < sk_X509_EXTENSION_num(extensions.get()); ++i) {
    check(X509_add_ext(certificate, sk_X509_EXTENSION_value(extensions.get(), i), -1) == 1);
  }

  // OpenSSL has no setters for a signature that was made elsewhere.
  const ASN1_BIT_STRING* signature = nullptr;
  const X509_ALGOR* outer = nullptr;
  X509_get0_signature(&signature, &outer, certificate);
  for (const X509_ALGOR* algorithm : {outer, X509_get0_tbs_sigalg(certificate)}) {
    check(X509_ALGOR_copy(const_cast<X509_ALGOR*>(algorithm), algorithm_for(key).get()) == 1);
  }
  sign_into(const_cast<ASN1_BIT_STRING*>(signature), to_der(i2d_re_X509_tbs, certificate), key,
            sign);
  require_verified(X509_verify(certificate, public_key.get()));
  return to_der(i2d_X509, certificate);
}

}  // namespace qhsm::cli
