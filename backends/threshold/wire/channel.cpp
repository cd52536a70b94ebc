#include "threshold/wire/channel.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <system_error>

#include "crypto/openssl.hpp"
#include "crypto/wipe_scope.hpp"
#include "threshold/wire/not_admitted.hpp"

namespace qhsm::wire {
namespace {

constexpr std::size_t kPrefixSize = 4;
constexpr std::size_t kRecordSize = 16384;
constexpr long kMaxCertificateSize = 2048;
constexpr std::string_view kExporterLabel = "EXPORTER-qhsm-epoch-proof";

using Certificate = Owned<X509, X509_free>;

Pkey private_key_of(const Identity& identity) {
  const SecretBytes seed = identity.reveal_seed();
  return Pkey(EVP_PKEY_new_raw_private_key_ex(library_context(), "ED25519", nullptr,
                                              seed.expose().data(), seed.size()));
}

// Only a carrier for the public key, since OpenSSL 3.0 has no raw public keys in TLS.
Certificate certificate_of(const Identity& identity) {
  const char* what = "making a TLS certificate";
  const Pkey signer = private_key_of(identity);
  const IdentityKey& key = identity.key();
  const Pkey subject(check(
      EVP_PKEY_new_raw_public_key_ex(library_context(), "ED25519", nullptr, key.data(), key.size()),
      what));
  Certificate certificate(check(X509_new_ex(library_context(), nullptr), what));
  check(ASN1_TIME_set(X509_getm_notBefore(certificate.get()), 0), what);
  check(ASN1_TIME_set_string(X509_getm_notAfter(certificate.get()), "99991231235959Z"), what);
  check(X509_set_pubkey(certificate.get(), subject.get()), what);
  check(X509_sign(certificate.get(), check(signer.get(), what), nullptr), what);
  return certificate;
}

// What OpenSSL reads from and writes to. Writes always succeed, so it never has to repeat one.
struct Socket {
  FileDescriptor descriptor;
  Bytes unsent;
  std::size_t sent = 0;
  int error = 0;
};

int read_socket(BIO* bio, char* buffer, int size) {
  Socket& socket = *static_cast<Socket*>(BIO_get_data(bio));
  BIO_clear_retry_flags(bio);
  const ssize_t count = recv(socket.descriptor.get(), buffer, static_cast<std::size_t>(size), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
    BIO_set_retry_read(bio);
  } else if (count <= 0) {
    socket.error = count == 0 ? ECONNRESET : errno;
  }
  return static_cast<int>(count);
}

int keep_unsent(BIO* bio, const char* data, int size) try {
  Bytes& unsent = static_cast<Socket*>(BIO_get_data(bio))->unsent;
  unsent.insert(unsent.end(), data, data + size);
  return size;
} catch (const std::bad_alloc&) {
  return -1;
}

long control_socket(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

// What OpenSSL's callbacks need during a handshake.
struct Handshake {
  const Identity* identity = nullptr;
  X509* certificate = nullptr;
  Channel::Admit admit;
  IdentityKey peer{};
  bool peer_refused = false;
};

int present_identity(SSL* ssl, void*) try {
  const auto& handshake = *static_cast<Handshake*>(SSL_get_app_data(ssl));
  const Pkey key = private_key_of(*handshake.identity);
  return key && SSL_use_cert_and_key(ssl, handshake.certificate, key.get(), nullptr, 1) == 1;
} catch (const std::exception&) {
  return 0;
}

// Replaces chain validation. OpenSSL then checks the handshake's signature against this same key.
int check_pin(X509_STORE_CTX* chain, void*) try {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  auto& handshake = *static_cast<Handshake*>(SSL_get_app_data(ssl));
  const EVP_PKEY* key = X509_get0_pubkey(X509_STORE_CTX_get0_cert(chain));
  std::size_t size = handshake.peer.size();
  if (key != nullptr && EVP_PKEY_is_a(key, "ED25519") == 1 &&
      EVP_PKEY_get_raw_public_key(key, handshake.peer.data(), &size) == 1 &&
      handshake.admit(handshake.peer)) {
    return 1;
  }
  handshake.peer_refused = true;
  X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REJECTED);
  return 0;
} catch (const std::exception&) {
  return 0;
}

[[noreturn]] void fail_socket(const char* what, int error) {
  throw ChannelError(fmt::format("{}: {}", what, std::generic_category().message(error)));
}

}  // namespace

struct TlsContext::State {
  std::shared_ptr<const Identity> identity;
  Certificate certificate;
  Owned<SSL_CTX, SSL_CTX_free> ssl;
  Owned<BIO_METHOD, BIO_meth_free> socket_method;
};

TlsContext::TlsContext(std::shared_ptr<const Identity> identity) : state_(new State) {
  const char* what = "setting up TLS";
  const ErrorMark mark;
  const WipeScope wipe;
  state_->identity = std::move(identity);
  state_->certificate = certificate_of(*state_->identity);

  BIO_METHOD* method = check(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "qhsm socket"), what);
  state_->socket_method.reset(method);
  BIO_meth_set_read(method, read_socket);
  BIO_meth_set_write(method, keep_unsent);
  BIO_meth_set_ctrl(method, control_socket);

  SSL_CTX* ssl = check(SSL_CTX_new_ex(library_context(), nullptr, TLS_method()), what);
  state_->ssl.reset(ssl);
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
  SSL_CTX_set_cert_cb(ssl, present_identity, nullptr);
}

TlsContext::~TlsContext() = default;

const Identity& TlsContext::identity() const { return *state_->identity; }

struct Channel::State {
  Socket socket;
  Handshake handshake;
  Owned<SSL, SSL_free> ssl;
  std::vector<Endpoint> untried;
  bool connecting = false;
  bool established = false;
  std::vector<SecretBytes> held_back;  // Until the peer has proved who it is.

  std::size_t limit = kMaxMessageSize;
  std::array<std::uint8_t, kPrefixSize> prefix{};
  std::size_t prefix_filled = 0;
  SecretBytes body;
  std::size_t body_filled = 0;

  State(const TlsContext::State& context, Admit admit)
      : handshake{context.identity.get(), context.certificate.get(), std::move(admit)} {
    const char* what = "opening a TLS connection";
    const ErrorMark mark;
    ssl.reset(check(SSL_new(context.ssl.get()), what));
    SSL_set_app_data(ssl.get(), &handshake);
    BIO* bio = check(BIO_new(context.socket_method.get()), what);
    BIO_set_data(bio, &socket);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl.get(), bio, bio);
  }

  // The last socket stays open, since the caller's event loop may still be watching its number.
  void try_next_endpoint(int error) {
    FileDescriptor next;
    for (; !next; error = errno) {
      if (untried.empty()) fail_socket("cannot connect", error);
      const Endpoint endpoint = untried.front();
      untried.erase(untried.begin());
      next = start_connecting(endpoint);
    }
    socket.descriptor = std::move(next);
  }

  bool finish_connecting() {
    while (connecting) {
      pollfd ready{.fd = socket.descriptor.get(), .events = POLLOUT};
      if (poll(&ready, 1, 0) <= 0) return false;
      int error = 0;
      socklen_t size = sizeof error;
      getsockopt(ready.fd, SOL_SOCKET, SO_ERROR, &error, &size);
      connecting = error != 0;
      if (connecting) try_next_endpoint(error);
    }
    return true;
  }

  // SSL_get_error is of no use here: it would mistake errors that the host has left queued for
  // ours.
  void require_would_block() {
    if (socket.error == 0 && SSL_want_read(ssl.get()) && SSL_get_shutdown(ssl.get()) == 0 &&
        BIO_should_retry(SSL_get_rbio(ssl.get()))) {
      return;
    }
    const unsigned long code = ERR_peek_last_error();
    write_some();  // OpenSSL's alert tells the peer why.
    if (handshake.peer_refused) throw ChannelError("the peer's identity is not the expected one");
    if (socket.error != 0) fail_socket("the connection was lost", socket.error);
    if (ERR_GET_REASON(code) == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE) {
      throw NotAdmitted("the node does not know this identity: an admin must grant it");
    }
    const char* reason = ERR_reason_error_string(code);
    throw ChannelError(fmt::format("TLS failed: {}", reason != nullptr ? reason : "it was closed"));
  }

  bool finish_handshake() {
    if (established) return true;
    if (!finish_connecting()) return false;
    const WipeScope wipe;
    BIO_clear_retry_flags(SSL_get_rbio(ssl.get()));
    established = SSL_do_handshake(ssl.get()) == 1;
    // The call that asks for the key also signs with it, since writes never block.
    SSL_certs_clear(ssl.get());
    if (!established) {
      require_would_block();
      return false;
    }
    for (const SecretBytes& message : std::exchange(held_back, {})) encrypt(message.expose());
    return true;
  }

  void encrypt(ByteView message) {
    // The prefix shares the first record with the message.
    const std::size_t head = std::min(message.size(), kRecordSize - kPrefixSize);
    SecretBytes first(kPrefixSize + head);
    const MutableBytes out = first.expose_for_write();
    for (std::size_t i = 0; i < kPrefixSize; ++i) {
      out[i] = static_cast<std::uint8_t>(message.size() >> (8 * (kPrefixSize - 1 - i)));
    }
    std::ranges::copy(message.first(head), out.subspan(kPrefixSize).begin());
    for (const ByteView part : {first.expose(), message.subspan(head)}) {
      if (!part.empty() && SSL_write(ssl.get(), part.data(), static_cast<int>(part.size())) <= 0) {
        throw ChannelError("TLS failed while sending");
      }
    }
  }

  // Returns the error, or 0.
  int write_some() {
    while (socket.sent < socket.unsent.size()) {
      const ssize_t count = ::send(socket.descriptor.get(), socket.unsent.data() + socket.sent,
                                   socket.unsent.size() - socket.sent, MSG_NOSIGNAL);
      if (count < 0) return errno == EAGAIN || errno == EINTR ? 0 : errno;
      socket.sent += static_cast<std::size_t>(count);
    }
    socket.sent = 0;
    socket.unsent.clear();
    if (socket.unsent.capacity() > kRecordSize) socket.unsent.shrink_to_fit();
    return 0;
  }

  void flush() {
    if (const int error = write_some(); error != 0) fail_socket("the connection was lost", error);
  }

  bool fill(MutableBytes buffer, std::size_t& filled) {
    while (filled < buffer.size()) {
      std::size_t count = 0;
      BIO_clear_retry_flags(SSL_get_rbio(ssl.get()));
      if (SSL_read_ex(ssl.get(), &buffer[filled], buffer.size() - filled, &count) != 1) {
        require_would_block();
        return false;
      }
      filled += count;
    }
    return true;
  }

  std::optional<SecretBytes> read_message() {
    if (!fill(prefix, prefix_filled)) return std::nullopt;
    std::size_t size = 0;
    for (const std::uint8_t byte : prefix) size = size << 8 | byte;
    if (size == 0 || size > limit) {
      throw ChannelError(fmt::format("a message has {} bytes; the limit is {}", size, limit));
    }
    while (body_filled < size) {
      if (body_filled == body.size()) {
        body.resize(std::min(size, std::max(2 * body_filled, kRecordSize)));
      }
      if (!fill(body.expose_for_write(), body_filled)) return std::nullopt;
    }
    prefix_filled = body_filled = 0;
    return std::exchange(body, {});
  }
};

Channel::Channel(std::unique_ptr<State> state) : state_(std::move(state)) {}
Channel::Channel(Channel&&) noexcept = default;
Channel& Channel::operator=(Channel&&) noexcept = default;
Channel::~Channel() = default;

Channel Channel::connect(const TlsContext& context, std::vector<Endpoint> endpoints,
                         const IdentityKey& peer) {
  auto state = std::make_unique<State>(*context.state_,
                                       [peer](const IdentityKey& key) { return key == peer; });
  SSL_set_connect_state(state->ssl.get());
  state->untried = std::move(endpoints);
  state->connecting = true;
  state->try_next_endpoint(EDESTADDRREQ);
  return Channel(std::move(state));
}

Channel Channel::accept(const TlsContext& context, FileDescriptor socket, Admit admit) {
  auto state = std::make_unique<State>(*context.state_, std::move(admit));
  SSL_set_accept_state(state->ssl.get());
  state->socket.descriptor = std::move(socket);
  return Channel(std::move(state));
}

int Channel::fd() const { return state_->socket.descriptor.get(); }
bool Channel::wants_write() const { return state_->connecting || unsent_bytes() != 0; }
bool Channel::established() const { return state_->established; }

void Channel::send(ByteView message) {
  require(!message.empty() && message.size() <= kMaxMessageSize, CKR_DATA_LEN_RANGE,
          "a message may have at most 16 MiB");
  if (!state_->established) {
    state_->held_back.emplace_back(message);
    return;
  }
  const ErrorMark mark;
  state_->encrypt(message);
  state_->flush();
}

std::optional<SecretBytes> Channel::receive() {
  const ErrorMark mark;
  std::optional<SecretBytes> message;
  if (state_->finish_handshake()) message = state_->read_message();
  // A message that has arrived is worth more than the news that the peer has since gone.
  if (message) {
    state_->write_some();
  } else {
    state_->flush();
  }
  return message;
}

void Channel::flush() { state_->flush(); }

void Channel::limit_messages_to(std::size_t size) {
  state_->limit = std::min(size, kMaxMessageSize);
}

std::size_t Channel::unsent_bytes() const {
  return state_->socket.unsent.size() - state_->socket.sent;
}

std::size_t Channel::partial_bytes() const { return state_->prefix_filled + state_->body_filled; }

const IdentityKey& Channel::peer() const { return state_->handshake.peer; }

Binding Channel::binding() const {
  Binding value{};
  check(SSL_export_keying_material(state_->ssl.get(), value.data(), value.size(),
                                   kExporterLabel.data(), kExporterLabel.size(), nullptr, 0, 0),
        "exporting a TLS binding");
  return value;
}

}  // namespace qhsm::wire
