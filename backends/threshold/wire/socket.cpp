#include "threshold/wire/socket.hpp"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <system_error>

#include "crypto/openssl.hpp"
#include "threshold/wire/channel_error.hpp"

namespace qhsm::wire {
namespace {

// Room for output that a connection keeps while it has none.
constexpr std::size_t kIdleCapacity = 16384;

constexpr const char* kLost = "the connection was lost";

[[noreturn]] void fail_socket(const char* what, int error) {
  throw ChannelError(fmt::format("{}: {}", what, std::generic_category().message(error)));
}

long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

}  // namespace

Socket::Socket(std::vector<Endpoint> endpoints)
    : untried_(std::move(endpoints)), connecting_(true) {
  try_next_endpoint(EDESTADDRREQ);
}

void Socket::carry(SSL& ssl) {
  const char* what = "opening a TLS connection";
  method_.reset(check(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "qhsm socket"), what));
  BIO_meth_set_read(method_.get(), read);
  BIO_meth_set_write(method_.get(), write);
  BIO_meth_set_ctrl(method_.get(), control);
  BIO* bio = check(BIO_new(method_.get()), what);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(&ssl, bio, bio);
}

int Socket::read(BIO* bio, char* buffer, int size) {
  Socket& socket = *static_cast<Socket*>(BIO_get_data(bio));
  BIO_clear_retry_flags(bio);
  const ssize_t count = recv(socket.fd(), buffer, static_cast<std::size_t>(size), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
    BIO_set_retry_read(bio);
  } else if (count <= 0) {
    socket.read_error_ = count == 0 ? ECONNRESET : errno;
  }
  return static_cast<int>(count);
}

int Socket::write(BIO* bio, const char* data, int size) try {
  Bytes& output = static_cast<Socket*>(BIO_get_data(bio))->output_;
  output.insert(output.end(), data, data + size);
  return size;
} catch (const std::bad_alloc&) {
  return -1;
}

// The last descriptor stays open, since the caller's event loop may still be watching its number.
void Socket::try_next_endpoint(int last_error) {
  while (!untried_.empty()) {
    const Endpoint endpoint = untried_.front();
    untried_.erase(untried_.begin());
    if (FileDescriptor next = start_connecting(endpoint)) {
      descriptor_ = std::move(next);
      return;
    }
    last_error = errno;
  }
  fail_socket("cannot connect", last_error);
}

bool Socket::finish_connecting() {
  while (connecting_) {
    pollfd ready{.fd = fd(), .events = POLLOUT};
    if (poll(&ready, 1, 0) <= 0) return false;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(fd(), SOL_SOCKET, SO_ERROR, &error, &size);
    connecting_ = error != 0;
    if (connecting_) try_next_endpoint(error);
  }
  return true;
}

void Socket::flush() {
  if (const int error = try_flush(); error != 0) fail_socket(kLost, error);
}

int Socket::try_flush() {
  while (unsent_bytes() != 0) {
    const ssize_t count = send(fd(), &output_[sent_], unsent_bytes(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) return errno;
    if (count < 0) break;
    sent_ += static_cast<std::size_t>(count);
  }
  // A peer that reads slowly may never let the output run empty.
  if (sent_ >= unsent_bytes()) {
    output_.erase(output_.begin(), output_.begin() + static_cast<std::ptrdiff_t>(sent_));
    sent_ = 0;
    if (output_.capacity() > std::max(kIdleCapacity, 4 * output_.size())) output_.shrink_to_fit();
  }
  return 0;
}

void Socket::require_open() const {
  if (read_error_ != 0) fail_socket(kLost, read_error_);
}

}  // namespace qhsm::wire
