#include "threshold/wire/tls_context.hpp"

#include "crypto/openssl.hpp"
#include "crypto/wipe_scope.hpp"

namespace qhsm::wire {
namespace {

constexpr long kMaxCertificateSize = 2048;

Pkey private_key_of(const Identity& identity) {
  const SecretBytes seed = identity.reveal_seed();
  return Pkey(EVP_PKEY_new_raw_private_key_ex(library_context(), "ED25519", nullptr,
                                              seed.expose().data(), seed.size()));
}

// Only a carrier for the public key, since OpenSSL 3.0 has no raw public keys in TLS.
Owned<X509, X509_free> certificate_of(const Identity& identity) {
  const char* what = "making a TLS certificate";
  const Pkey signer = private_key_of(identity);
  const IdentityKey& key = identity.key();
  const Pkey subject(check(
      EVP_PKEY_new_raw_public_key_ex(library_context(), "ED25519", nullptr, key.data(), key.size()),
      what));
  Owned<X509, X509_free> certificate(check(X509_new_ex(library_context(), nullptr), what));
  check(ASN1_TIME_set(X509_getm_notBefore(certificate.get()), 0), what);
  check(ASN1_TIME_set_string(X509_getm_notAfter(certificate.get()), "99991231235959Z"), what);
  check(X509_set_pubkey(certificate.get(), subject.get()), what);
  check(X509_sign(certificate.get(), check(signer.get(), what), nullptr), what);
  return certificate;
}

// Replaces chain validation. OpenSSL then checks the handshake's signature against this same key.
int check_pin(X509_STORE_CTX* chain, void*) try {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  auto& pin = *static_cast<PeerCheck*>(SSL_get_app_data(ssl));
  const EVP_PKEY* key = X509_get0_pubkey(X509_STORE_CTX_get0_cert(chain));
  std::size_t size = pin.peer.size();
  if (key != nullptr && EVP_PKEY_is_a(key, "ED25519") == 1 &&
      EVP_PKEY_get_raw_public_key(key, pin.peer.data(), &size) == 1 && pin.admit(pin.peer)) {
    return 1;
  }
  pin.refused = true;
  X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REJECTED);
  return 0;
} catch (const std::exception&) {
  return 0;
}

}  // namespace

TlsContext::TlsContext(std::shared_ptr<const Identity> identity) : identity_(std::move(identity)) {
  const char* what = "setting up TLS";
  const ErrorMark mark;
  const WipeScope wipe;
  certificate_ = certificate_of(*identity_);
  settings_.reset(check(SSL_CTX_new_ex(library_context(), nullptr, TLS_method()), what));
  SSL_CTX* ssl = settings_.get();
  // Each of these also overrides whatever the host's OpenSSL configuration has set.
  check(SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) == 1, what);
  check(SSL_CTX_set_max_proto_version(ssl, TLS1_3_VERSION) == 1, what);
  SSL_CTX_set_security_level(ssl, 2);
  check(SSL_CTX_set_ciphersuites(ssl, "TLS_AES_256_GCM_SHA384"), what);
  check(SSL_CTX_set1_groups_list(ssl, "X25519") == 1, what);
  check(SSL_CTX_set1_sigalgs_list(ssl, "ed25519") == 1, what);
  check(SSL_CTX_set1_client_sigalgs_list(ssl, "ed25519") == 1, what);
  check(SSL_CTX_set_num_tickets(ssl, 0), what);
  check(SSL_CTX_set_max_early_data(ssl, 0), what);
  SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
  SSL_CTX_clear_options(ssl, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
  SSL_CTX_set_options(ssl, SSL_OP_NO_TICKET | SSL_OP_CLEANSE_PLAINTEXT);
  SSL_CTX_set_mode(ssl, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(ssl, 1);
  SSL_CTX_set_max_cert_list(ssl, kMaxCertificateSize);
  SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(ssl, check_pin, nullptr);
  SSL_CTX_set_cert_cb(ssl, present_identity, this);
}

int TlsContext::present_identity(SSL* ssl, void* context) try {
  const auto& self = *static_cast<const TlsContext*>(context);
  const Pkey key = private_key_of(*self.identity_);
  return key && SSL_use_cert_and_key(ssl, self.certificate_.get(), key.get(), nullptr, 1) == 1;
} catch (const std::exception&) {
  return 0;
}

Owned<SSL, SSL_free> TlsContext::new_connection(PeerCheck& peer_check) const {
  Owned<SSL, SSL_free> ssl(check(SSL_new(settings_.get()), "opening a TLS connection"));
  SSL_set_app_data(ssl.get(), &peer_check);
  return ssl;
}

}  // namespace qhsm::wire
