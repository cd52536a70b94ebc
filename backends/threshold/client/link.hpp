// A client's standing with one node: its idle connections, and whether to ask it first or last.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "threshold/wire/channel.hpp"
#include "threshold/wire/message.hpp"

namespace qhsm::client {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

struct Connection {
  wire::Channel channel;
  // Requests that were given up on. Their replies are dropped as they arrive.
  unsigned owed = 0;
  TimePoint owed_since;
};
using ConnectionPtr = std::unique_ptr<Connection>;

enum class Fault : std::uint8_t { none, unreachable, slow, refusing, suspect };

// A command prints what goes wrong; a module has only the log.
enum class Faults : std::uint8_t { logged, unlogged };

// Any number of threads may use one. At a fork, the child's copies of its sockets are closed.
class Link {
 public:
  Link(const wire::TlsContext& tls, const wire::IdentityKey& identity, Faults faults);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  const wire::IdentityKey& identity() const { return identity_; }
  void place(unsigned number, const std::string& address);
  // "node 2 (host:port)".
  std::string name() const;

  // Null if none is idle.
  ConnectionPtr take_idle();
  // Throws Error if it fails at once.
  ConnectionPtr dial() const;
  void put_back(ConnectionPtr connection);
  void drop_idle();

  // Logs a new fault, and has the node asked last for a time that grows while faults go on.
  void blame(Fault fault, std::string_view why);
  // It gave an answer that proved right.
  void credit();
  TimePoint avoided_until() const { return avoided_until_; }

 private:
  static void disown_all();

  const wire::TlsContext& tls_;
  const wire::IdentityKey identity_;
  const Faults faults_;
  mutable std::mutex mutex_;
  unsigned number_ = 0;
  std::string address_;
  std::vector<ConnectionPtr> idle_;
  bool inherited_ = false;
  Duration penalty_{};
  std::atomic<Fault> fault_ = Fault::none;
  std::atomic<TimePoint> avoided_until_;
};

using Links = std::vector<Link*>;

}  // namespace qhsm::client
