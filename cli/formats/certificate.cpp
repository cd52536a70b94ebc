#include "formats/certificate.hpp"

#include <openssl/x509.h>

#include <ctime>

#include "base/error.hpp"
#include "crypto/der.hpp"
#include "crypto/hash.hpp"
#include "formats/der.hpp"

namespace qhsm::cli {
namespace {

std::string rfc4514(const X509_NAME* name) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  if (!out || X509_NAME_print_ex(out.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) < 0) {
    throw std::runtime_error("a certificate's subject is damaged");
  }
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
      .der = to_bytes(der),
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

bool is_self_signed(ByteView der) {
  const auto certificate = from_der<X509_free>(d2i_X509, der);
  X509* const x = certificate.get();
  return x != nullptr && X509_NAME_cmp(X509_get_subject_name(x), X509_get_issuer_name(x)) == 0 &&
         X509_self_signed(x, 1) != 0;
}

Bytes key_identifier(const PublicKey& key) {
  const Bytes spki = to_spki(key);
  der::Reader fields = der::Reader(spki).enter();
  fields.read(der::Tag::sequence);  // The algorithm.
  return digest_of(Hash::sha1, fields.bit_string());
}

}  // namespace qhsm::cli
