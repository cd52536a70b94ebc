// Messages over mutual TLS 1.3 between pinned Ed25519 identities. Nothing here blocks, starts a
// thread or raises SIGPIPE, so one class serves both the node's event loop and the module's poll().
#pragma once

#include <memory>
#include <optional>

#include "threshold/wire/address.hpp"
#include "threshold/wire/channel_error.hpp"
#include "threshold/wire/tls_context.hpp"

namespace qhsm::wire {

inline constexpr std::size_t kMaxMessageSize = std::size_t{16} << 20;

using Binding = std::array<std::uint8_t, 32>;

// For one thread at a time, and not to outlive its context. Destroying it sends nothing, so a
// forked child can drop its copy. To drive it: call receive() until that returns nothing, then wait
// until fd() is readable, or writable if wants_write().
class Channel {
 public:
  // Tries the endpoints in turn, and talks only to `peer`. fd() may change until established().
  static Channel connect(const TlsContext& context, std::vector<Endpoint> endpoints,
                         const IdentityKey& peer);
  static Channel accept(const TlsContext& context, FileDescriptor socket, Admit admit);
  Channel(Channel&&) noexcept;
  Channel& operator=(Channel&&) noexcept;
  ~Channel();

  int fd() const;
  bool wants_write() const;
  bool established() const;

  // Sends what the socket takes and keeps the rest. May be called before the handshake is over.
  void send(ByteView message);
  // Advances the connection, the handshake and any sending, and returns the next whole message.
  // Its buffer grows with the bytes that arrive, not with the size announced.
  std::optional<SecretBytes> receive();
  // Whether input has left the socket that receive() has not looked at. If not, the caller may wait
  // on fd() without calling receive() again.
  bool has_read_ahead() const;
  // Only sends what was kept, for a caller that is not ready to receive.
  void flush();

  std::size_t unsent_bytes() const;
  // Of a message that is not yet whole.
  std::size_t partial_bytes() const;

  // These two need established().
  const IdentityKey& peer() const;
  // The TLS exporter value: the same at both ends, and on no other connection.
  Binding binding() const;

 private:
  struct State;
  explicit Channel(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace qhsm::wire
