#include "threshold/node/acceptor.hpp"

#include <cerrno>

#include "threshold/wire/address.hpp"

namespace qhsm::node {
namespace {

constexpr int kAcceptsPerTurn = 32;

}  // namespace

Acceptor::Acceptor(EventLoop& loop, std::string_view address, Take take,
                   std::function<bool()> make_room)
    : take_(std::move(take)),
      make_room_(std::move(make_room)),
      socket_(wire::listen_on(address)),
      watch_(loop, socket_.get()) {
  wait();
  loop.every(250ms, [this] {
    if (resting_.exchange(false)) wait();
  });
}

void Acceptor::wait() {
  watch_.when_readable([this] { accept_waiting(); });
}

void Acceptor::accept_waiting() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    FileDescriptor accepted = wire::accept_from(socket_.get());
    if (accepted) {
      run_logged([&] { take_(std::move(accepted)); });
    } else if (errno == EAGAIN) {
      break;
    } else if (errno != ECONNABORTED && !make_room_()) {
      // The socket stays readable, so waiting on it again would spin.
      log(Severity::warning, "cannot accept a connection: out of descriptors or memory");
      resting_ = true;
      return;
    }
  }
  wait();
}

}  // namespace qhsm::node
