#pragma once

#include <openssl/bio.h>

#include "base/bytes.hpp"
#include "threshold/wire/address.hpp"

namespace qhsm::wire {

// The non-blocking socket under a TLS connection. What OpenSSL writes waits here until flush(), so
// it never has to repeat a write and never raises SIGPIPE. Failures are thrown as ChannelError.
class Socket {
 public:
  explicit Socket(FileDescriptor accepted) : descriptor_(std::move(accepted)) {}
  // Starts to connect, and tries the endpoints in turn. fd() may change while connecting().
  explicit Socket(std::vector<Endpoint> endpoints);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Only once, for an SSL object that does not outlive this one.
  void carry(SSL& ssl);

  int fd() const { return descriptor_.get(); }
  bool connecting() const { return connecting_; }
  // Returns whether it is connected now.
  bool finish_connecting();

  std::size_t unsent_bytes() const { return output_.size() - sent_; }
  // Both send what the kernel takes. The second returns the error, or 0.
  void flush();
  int try_flush();

  // Throws if a read has met an error or the end of the stream.
  void require_open() const;

 private:
  static int read(BIO* bio, char* buffer, int size);
  static int write(BIO* bio, const char* data, int size);
  void try_next_endpoint(int last_error);

  FileDescriptor descriptor_;
  std::vector<Endpoint> untried_;
  bool connecting_ = false;
  Owned<BIO_METHOD, BIO_meth_free> method_;
  Bytes output_;
  std::size_t sent_ = 0;  // Of output_.
  int read_error_ = 0;
};

}  // namespace qhsm::wire
