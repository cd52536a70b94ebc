#include "tpm/wiretap.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <stdexcept>

namespace qhsm::test {
namespace {

constexpr std::size_t kHeaderSize = 10;

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

FileDescriptor new_socket() {
  return FileDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

std::uint32_t word_at(const Bytes& message, std::size_t offset) {
  std::uint32_t word = 0;
  std::memcpy(&word, &message[offset], sizeof word);
  return ntohl(word);
}

// Empty if the peer has gone.
Bytes read_message(int fd) {
  Bytes message(kHeaderSize);
  if (recv(fd, message.data(), kHeaderSize, MSG_WAITALL) != kHeaderSize) return {};
  message.resize(word_at(message, 2));
  if (message.size() > kHeaderSize) {
    recv(fd, &message[kHeaderSize], message.size() - kHeaderSize, MSG_WAITALL);
  }
  return message;
}

Bytes ask(int port, const Bytes& command) {
  const FileDescriptor tpm = new_socket();
  const sockaddr_in address = loopback(port);
  if (connect(tpm.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  send(tpm.get(), command.data(), command.size(), MSG_NOSIGNAL);
  return read_message(tpm.get());
}

}  // namespace

Wiretap::Wiretap(const Swtpm& tpm) : listener_(new_socket()), tpm_port_(tpm.port()) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 8) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::runtime_error("the wiretap cannot listen");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] {
    while (const FileDescriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      relay(client.get());
    }
  });
}

Wiretap::~Wiretap() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void Wiretap::relay(int client) {
  const Bytes command = read_message(client);
  if (command.empty()) return;
  Bytes response = ask(tpm_port_, command);
  const std::lock_guard lock(mutex_);
  traffic_.append(text_of(command)).append(text_of(response));
  if (hook_) hook_(word_at(command, 6), response);
  send(client, response.data(), response.size(), MSG_NOSIGNAL);
}

std::string Wiretap::tcti() const { return "swtpm:port=" + std::to_string(port_); }

void Wiretap::on_response(Hook hook) {
  const std::lock_guard lock(mutex_);
  hook_ = std::move(hook);
}

bool Wiretap::saw_part_of(ByteView value) {
  constexpr std::size_t kRun = 8;
  if (value.size() < kRun) throw std::logic_error("too short a value to look for");
  const std::lock_guard lock(mutex_);
  for (std::size_t at = 0; at + kRun <= value.size(); ++at) {
    if (traffic_.find(text_of(value.subspan(at, kRun))) != std::string::npos) return true;
  }
  return false;
}

}  // namespace qhsm::test
