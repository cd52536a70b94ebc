#include "threshold/wire/channel.hpp"

#include <fmt/core.h>
#include <openssl/err.h>

#include <algorithm>

#include "base/big_endian.hpp"
#include "crypto/openssl.hpp"
#include "crypto/wipe_scope.hpp"
#include "threshold/wire/socket.hpp"

namespace qhsm::wire {
namespace {

constexpr std::size_t kPrefixSize = 4;
constexpr std::size_t kRecordSize = 16384;
constexpr std::string_view kExporterLabel = "EXPORTER-qhsm-epoch-proof";

}  // namespace

// Apart from the channel, which may move, because OpenSSL keeps pointers into it.
struct Channel::State {
  Socket socket;
  PeerCheck peer_check;
  Owned<SSL, SSL_free> ssl;
  bool established = false;
  std::vector<SecretBytes> held_back;  // Until the peer has proved who it is.

  std::array<std::uint8_t, kPrefixSize> prefix{};
  std::size_t prefix_filled = 0;
  SecretBytes body;
  std::size_t body_filled = 0;

  State(const TlsContext& context, auto socket_or_endpoints, Admit admit)
      : socket(std::move(socket_or_endpoints)), peer_check{std::move(admit)} {
    const ErrorMark mark;
    ssl = context.new_connection(peer_check);
    socket.carry(*ssl);
  }

  // SSL_get_error is of no use here: it would mistake errors that the host has left queued for
  // ours.
  void require_would_block() {
    if (SSL_want_read(ssl.get()) && SSL_get_shutdown(ssl.get()) == 0 &&
        BIO_should_retry(SSL_get_rbio(ssl.get()))) {
      return;
    }
    const unsigned long code = ERR_peek_last_error();
    socket.try_flush();  // OpenSSL's alert tells the peer why.
    if (peer_check.refused) throw ChannelError("the peer's identity is not the expected one");
    socket.require_open();
    if (ERR_GET_REASON(code) == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE) {
      throw NotAdmitted("the node does not know this identity: an admin must grant it");
    }
    const char* reason = ERR_reason_error_string(code);
    throw ChannelError(fmt::format("TLS failed: {}", reason != nullptr ? reason : "it was closed"));
  }

  bool finish_handshake() {
    if (established) return true;
    if (!socket.finish_connecting()) return false;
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
    std::ranges::copy(big_endian<kPrefixSize>(message.size()), out.begin());
    std::ranges::copy(message.first(head), out.subspan(kPrefixSize).begin());
    for (const ByteView part : {first.expose(), message.subspan(head)}) {
      if (!part.empty() && SSL_write(ssl.get(), part.data(), static_cast<int>(part.size())) <= 0) {
        throw ChannelError("TLS failed while sending");
      }
    }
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
    if (size == 0 || size > kMaxMessageSize) {
      throw ChannelError(
          fmt::format("a message has {} bytes; the limit is {}", size, kMaxMessageSize));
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
  auto state = std::make_unique<State>(context, std::move(endpoints),
                                       [peer](const IdentityKey& key) { return key == peer; });
  SSL_set_connect_state(state->ssl.get());
  return Channel(std::move(state));
}

Channel Channel::accept(const TlsContext& context, FileDescriptor socket, Admit admit) {
  auto state = std::make_unique<State>(context, std::move(socket), std::move(admit));
  SSL_set_accept_state(state->ssl.get());
  return Channel(std::move(state));
}

int Channel::fd() const { return state_->socket.fd(); }
bool Channel::wants_write() const { return state_->socket.connecting() || unsent_bytes() != 0; }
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
  flush();
}

std::optional<SecretBytes> Channel::receive() {
  const ErrorMark mark;
  std::optional<SecretBytes> message;
  if (state_->finish_handshake()) message = state_->read_message();
  // A message that has arrived is worth more than the news that the peer has since gone.
  if (message) {
    state_->socket.try_flush();
  } else {
    flush();
  }
  return message;
}

bool Channel::has_read_ahead() const { return SSL_has_pending(state_->ssl.get()) == 1; }

void Channel::flush() { state_->socket.flush(); }

std::size_t Channel::unsent_bytes() const { return state_->socket.unsent_bytes(); }

std::size_t Channel::partial_bytes() const { return state_->prefix_filled + state_->body_filled; }

const IdentityKey& Channel::peer() const { return state_->peer_check.peer; }

Binding Channel::binding() const {
  Binding value{};
  check(SSL_export_keying_material(state_->ssl.get(), value.data(), value.size(),
                                   kExporterLabel.data(), kExporterLabel.size(), nullptr, 0, 0),
        "exporting a TLS binding");
  return value;
}

}  // namespace qhsm::wire
