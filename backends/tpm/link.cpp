#include "tpm/link.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <tss2/tss2_mu.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "base/error.hpp"

namespace qhsm::tpm {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestQueue = 60s;
constexpr timeval kSocketTimeout = {.tv_sec = 20};
constexpr int kMaxResends = 50;

// A response starts with a tag, its size and a code.
constexpr std::size_t kHeaderSize = 10;
constexpr std::size_t kSizeOffset = 2;
constexpr std::size_t kCodeOffset = 6;

std::uint32_t word_at(ByteView response, std::size_t offset) {
  std::uint32_t word = 0;
  Tss2_MU_UINT32_Unmarshal(response.data(), response.size(), &offset, &word);
  return word;
}

bool has_valid_header(ByteView response) {
  const std::uint32_t tag = word_at(response, 0) >> 16;
  return (tag == TPM2_ST_SESSIONS || tag == TPM2_ST_NO_SESSIONS) &&
         word_at(response, kSizeOffset) <= TPM2_MAX_RESPONSE_SIZE;
}

// Repeats a system call while it fails with `busy`. False, with errno set, if it never succeeds.
bool when_free(int busy, auto attempt) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestQueue;
  while (attempt() < 0) {
    if (errno != busy && errno != EINTR) return false;
    if (std::chrono::steady_clock::now() > deadline) {
      errno = EBUSY;
      return false;
    }
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

sockaddr_un unix_address(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

int connect_to(int fd, const auto& address) {
  const int result = ::connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  return result < 0 && errno == EISCONN ? 0 : result;  // An interrupted attempt got through.
}

}  // namespace

Link::Link(Address address)
    : address_(std::move(address)),
      held_(address_.kind == Address::Kind::device ? open_device() : take_turn()) {}

// The kernel lets one program at a time open /dev/tpmN, and any number /dev/tpmrmN.
FileDescriptor Link::open_device() const {
  int fd = -1;
  const auto attempt = [&] {
    return fd = ::open(address_.place.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY);
  };
  if (!when_free(EBUSY, attempt)) fail_with(errno);
  FileDescriptor device(fd);
  struct stat status{};
  if (fstat(fd, &status) != 0 || !S_ISCHR(status.st_mode)) fail_because("it is not a device");
  return device;
}

// An abstract socket name is a lock that needs no file, spans users and ends with its process.
FileDescriptor Link::take_turn() const {
  struct stat socket_file{};
  if (address_.kind == Address::Kind::unix_socket &&
      stat(address_.place.c_str(), &socket_file) != 0) {
    fail_with(errno);
  }
  const sockaddr_un name = unix_address(fmt::format("{}qhsm-swtpm-{}-{}-{}", '\0', address_.port,
                                                    socket_file.st_dev, socket_file.st_ino));
  FileDescriptor turn(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto attempt = [&] {
    return bind(turn.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name);
  };
  if (!turn || !when_free(EADDRINUSE, attempt)) fail_with(errno);
  return turn;
}

FileDescriptor Link::connect_socket() const {
  const bool is_tcp = address_.kind == Address::Kind::tcp;
  FileDescriptor connection(socket(is_tcp ? AF_INET : AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection) fail_with(errno);
  const int fd = connection.get();
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(fd, SOL_SOCKET, option, &kSocketTimeout, sizeof kSocketTimeout);
  }
  sockaddr_in tcp{.sin_family = AF_INET, .sin_port = htons(address_.port)};
  inet_pton(AF_INET, address_.place.c_str(), &tcp.sin_addr);
  const auto attempt = [&] {
    return is_tcp ? connect_to(fd, tcp) : connect_to(fd, unix_address(address_.place));
  };
  if (!when_free(EINTR, attempt)) fail_with(errno);
  return connection;
}

SecretBytes Link::exchange(ByteView command) {
  if (broken_) fail_because("it has stopped answering");
  for (int resends = 0;; ++resends) {
    broken_ = true;  // Stays if this throws, so that clean-up does not wait once more.
    SecretBytes response = exchange_once(command);
    broken_ = false;
    const std::uint32_t code = word_at(response.expose(), kCodeOffset);
    const bool again = code == TPM2_RC_RETRY || code == TPM2_RC_YIELDED || code == TPM2_RC_TESTING;
    if (!again || resends == kMaxResends) return response;
    std::this_thread::sleep_for(resends * 2ms);
  }
}

// An swtpm serves one connection at a time and may close it after each command.
SecretBytes Link::exchange_once(ByteView command) const {
  const bool is_device = address_.kind == Address::Kind::device;
  const FileDescriptor connection = is_device ? FileDescriptor() : connect_socket();
  const int fd = is_device ? held_.get() : connection.get();
  ssize_t sent = 0;
  const auto attempt = [&] {
    return sent = is_device ? ::write(fd, command.data(), command.size())
                            : send(fd, command.data(), command.size(), MSG_NOSIGNAL);
  };
  if (!when_free(EINTR, attempt)) fail_with(errno);
  if (static_cast<std::size_t>(sent) != command.size()) fail_because("it took part of a command");
  return read_response(fd);
}

SecretBytes Link::read_response(int fd) const {
  SecretBytes response(TPM2_MAX_RESPONSE_SIZE);
  std::size_t size = 0;
  for (std::size_t expected = kHeaderSize; size < expected;) {
    const MutableBytes room = response.expose_for_write().subspan(size);
    ssize_t count = 0;
    if (!when_free(EINTR, [&] { return count = ::read(fd, room.data(), room.size()); })) {
      fail_with(errno);
    }
    if (count == 0) fail_because("it closed the connection");
    size += static_cast<std::size_t>(count);
    if (size < kHeaderSize) continue;
    expected = word_at(response.expose(), kSizeOffset);
    if (!has_valid_header(response.expose()) || size > expected) {
      fail_because("it does not answer as a TPM 2.0 does");
    }
  }
  response.resize(size);
  return response;
}

void Link::fail_because(std::string_view why) const {
  throw Error(CKR_DEVICE_ERROR, fmt::format("cannot use the TPM at {}: {}", address_.text(), why));
}

void Link::fail_with(int error) const {
  if (error == EAGAIN || error == EINPROGRESS) fail_because("it did not answer in time");
  const bool needs_group = error == EACCES && address_.kind == Address::Kind::device;
  fail_because(std::generic_category().message(error) +
               (needs_group ? "; add this user to the device's group, usually tss" : ""));
}

}  // namespace qhsm::tpm
