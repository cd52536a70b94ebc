#pragma once

#include <openssl/ssl.h>

#include <functional>

#include "base/owned.hpp"
#include "threshold/wire/identity.hpp"

namespace qhsm::wire {

using Admit = std::function<bool(const IdentityKey&)>;

// Decides on the peer of one handshake, and keeps the outcome.
struct PeerCheck {
  Admit admit;
  IdentityKey peer{};
  bool refused = false;
};

// One identity's side of any number of mutual TLS 1.3 connections, on any threads. Making one takes
// milliseconds.
class TlsContext {
 public:
  explicit TlsContext(std::shared_ptr<const Identity> identity);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

  const Identity& identity() const { return *identity_; }
  // The result must outlive neither this context nor `peer_check`. It is given the private key
  // when its handshake needs it, and holds it until SSL_certs_clear().
  Owned<SSL, SSL_free> new_connection(PeerCheck& peer_check) const;

 private:
  static int present_identity(SSL* ssl, void* context);

  std::shared_ptr<const Identity> identity_;
  Owned<X509, X509_free> certificate_;
  Owned<SSL_CTX, SSL_CTX_free> settings_;
};

}  // namespace qhsm::wire
