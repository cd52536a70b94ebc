// Where a node listens: "host:port", "[::1]:port", "unix:/path" or "vsock:cid:port".
#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/owned.hpp"

namespace qhsm::wire {

struct Endpoint {
  sockaddr_storage address{};
  socklen_t size = 0;
};

// Throws CKR_ARGUMENTS_BAD, naming the accepted forms, unless `address` has one of them. No I/O.
void check_address(std::string_view address);

// Never empty. Only a host name can block. Throws CKR_DEVICE_ERROR if it does not resolve.
std::vector<Endpoint> resolve(std::string_view address);

// The sockets below are non-blocking and close on exec, and TCP ones send without delay.

// Starts to connect. Empty, with errno set, if that fails at once.
FileDescriptor start_connecting(const Endpoint& endpoint);

// Replaces a Unix socket that nothing listens on, and opens the new one to all users, since TLS
// decides who gets in. Throws CKR_DEVICE_ERROR.
FileDescriptor listen_on(std::string_view address);

// Empty, with errno set, if no connection is waiting.
FileDescriptor accept_from(int listener);

}  // namespace qhsm::wire
