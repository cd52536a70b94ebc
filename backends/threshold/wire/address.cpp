#include "threshold/wire/address.hpp"

#include <fmt/core.h>
#include <linux/vm_sockets.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <charconv>
#include <cstring>
#include <optional>
#include <system_error>

#include "base/error.hpp"

namespace qhsm::wire {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr std::string_view kVsock = "vsock:";
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

[[noreturn]] void bad_address(std::string_view address) {
  throw Error(CKR_ARGUMENTS_BAD,
              fmt::format("'{}' is not an address: write HOST:PORT, [IPV6]:PORT, vsock:CID:PORT, "
                          "or unix:/PATH with at most 107 bytes",
                          address));
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

Endpoint endpoint_of(const void* address, std::size_t size) {
  Endpoint endpoint{.size = static_cast<socklen_t>(size)};
  std::memcpy(&endpoint.address, address, size);
  return endpoint;
}

std::pair<std::string_view, std::string_view> split_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text, {}};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

// Empty for a TCP address.
std::optional<Endpoint> local_endpoint(std::string_view address) {
  if (address.find('\0') != std::string_view::npos) bad_address(address);
  if (address.starts_with(kUnix)) {
    const std::string_view path = address.substr(kUnix.size());
    sockaddr_un local{.sun_family = AF_UNIX};
    if (!path.starts_with('/') || path.size() >= sizeof local.sun_path) bad_address(address);
    path.copy(local.sun_path, path.size());
    return endpoint_of(&local, sizeof local);
  }
  if (address.starts_with(kVsock)) {
    const auto [cid_text, port_text] = split_port(address.substr(kVsock.size()));
    const auto cid = to_number<std::uint32_t>(cid_text);
    const auto port = to_number<std::uint32_t>(port_text);
    if (!cid || !port) bad_address(address);
    const sockaddr_vm guest{.svm_family = AF_VSOCK, .svm_port = *port, .svm_cid = *cid};
    return endpoint_of(&guest, sizeof guest);
  }
  return std::nullopt;
}

std::pair<std::string, std::string> host_and_port(std::string_view address) {
  auto [host, port] = split_port(address);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":/ ") != std::string_view::npos) {
    bad_address(address);
  }
  if (host.empty() || to_number<std::uint16_t>(port).value_or(0) == 0) bad_address(address);
  return {std::string(host), std::string(port)};
}

const sockaddr* generic(const Endpoint& endpoint) {
  return reinterpret_cast<const sockaddr*>(&endpoint.address);
}

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

FileDescriptor open_socket(const Endpoint& endpoint) {
  const int family = endpoint.address.ss_family;
  FileDescriptor socket(::socket(family, SOCK_STREAM | kSocketFlags, 0));
  // Accepted sockets inherit both options.
  if (socket && (family == AF_INET || family == AF_INET6)) {
    enable(socket.get(), IPPROTO_TCP, TCP_NODELAY);
    enable(socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  }
  return socket;
}

void remove_if_abandoned(const Endpoint& endpoint, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
  if (!start_connecting(endpoint) && errno == ECONNREFUSED) unlink(path.c_str());
}

}  // namespace

void check_address(std::string_view address) {
  if (!local_endpoint(address)) host_and_port(address);
}

std::vector<Endpoint> resolve(std::string_view address) {
  if (const auto local = local_endpoint(address)) return {*local};
  const auto [host, port] = host_and_port(address);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &first); error != 0) {
    throw Error(CKR_DEVICE_ERROR, fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
  }
  const Owned<addrinfo, freeaddrinfo> owner(first);
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    endpoints.push_back(endpoint_of(each->ai_addr, each->ai_addrlen));
  }
  return endpoints;
}

FileDescriptor start_connecting(const Endpoint& endpoint) {
  FileDescriptor socket = open_socket(endpoint);
  if (!socket) return socket;
  if (connect(socket.get(), generic(endpoint), endpoint.size) == 0 || errno == EINPROGRESS) {
    return socket;
  }
  const int cause = errno;
  socket = FileDescriptor();
  errno = cause;
  return socket;
}

FileDescriptor listen_on(std::string_view address) {
  const Endpoint endpoint = resolve(address).front();
  const std::string path(address.starts_with(kUnix) ? address.substr(kUnix.size()) : "");
  if (!path.empty()) remove_if_abandoned(endpoint, path);
  FileDescriptor socket = open_socket(endpoint);
  if (socket) enable(socket.get(), SOL_SOCKET, SO_REUSEADDR);
  if (!socket || bind(socket.get(), generic(endpoint), endpoint.size) != 0 ||
      (!path.empty() && chmod(path.c_str(), 0666) != 0) || listen(socket.get(), SOMAXCONN) != 0) {
    throw Error(CKR_DEVICE_ERROR, fmt::format("cannot listen on {}: {}", address,
                                              std::generic_category().message(errno)));
  }
  return socket;
}

FileDescriptor accept_from(int listener) {
  return FileDescriptor(accept4(listener, nullptr, nullptr, kSocketFlags));
}

}  // namespace qhsm::wire
