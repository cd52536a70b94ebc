#include "threshold/client/link.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "base/fork.hpp"
#include "base/log.hpp"

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPenalty = 500ms;
constexpr Duration kLongestPenalty = 8s;
constexpr Duration kSuspectPenalty = 30s;

struct AllLinks {
  std::mutex mutex;
  std::set<Link*> links;
};

AllLinks& all_links() {
  static auto& all = *new AllLinks;  // Never destroyed: a host may fork in an exit handler.
  return all;
}

std::string_view phrase_for(Fault fault) {
  switch (fault) {
    case Fault::unreachable:
      return "is unreachable";
    case Fault::slow:
      return "is slow";
    case Fault::refusing:
      return "refuses";
    default:
      return "is a suspect";
  }
}

}  // namespace

Link::Link(const wire::TlsContext& tls, const wire::IdentityKey& identity, Faults faults)
    : tls_(tls), identity_(identity), faults_(faults) {
  static std::once_flag hooked;
  std::call_once(hooked, [] {
    on_fork({.before = [] { all_links().mutex.lock(); },
             .in_parent = [] { all_links().mutex.unlock(); },
             .in_child = disown_all});
  });
  const std::lock_guard lock(all_links().mutex);
  all_links().links.insert(this);
}

Link::~Link() {
  const std::lock_guard lock(all_links().mutex);
  all_links().links.erase(this);
}

// Freeing a channel here could wait for a lock that another of the host's threads held in OpenSSL.
// So each descriptor is pointed at a socket that leads nowhere, and is closed later.
void Link::disown_all() {
  const FileDescriptor nowhere(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (Link* link : all_links().links) {
    for (const ConnectionPtr& each : link->idle_) {
      dup3(nowhere.get(), each->channel.fd(), O_CLOEXEC);
    }
    link->inherited_ = true;
  }
  all_links().mutex.unlock();
}

void Link::place(unsigned number, const std::string& address) {
  const std::lock_guard lock(mutex_);
  number_ = number;
  if (std::exchange(address_, address) != address) idle_.clear();
}

std::string Link::name() const {
  const std::lock_guard lock(mutex_);
  return fmt::format("node {} ({})", number_, address_);
}

ConnectionPtr Link::take_idle() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(inherited_, false)) idle_.clear();
  if (idle_.empty()) return nullptr;
  ConnectionPtr connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

ConnectionPtr Link::dial() const {
  std::unique_lock lock(mutex_);
  const std::string address = address_;
  lock.unlock();
  return std::make_unique<Connection>(
      Connection{.channel = wire::Channel::connect(tls_, wire::resolve(address), identity_)});
}

void Link::put_back(ConnectionPtr connection) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
}

void Link::drop_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

void Link::blame(Fault fault, std::string_view why) {
  {
    const std::lock_guard lock(mutex_);
    const TimePoint now = Clock::now();
    if (now < avoided_until_.load() && fault <= fault_) return;
    penalty_ = fault == Fault::suspect ? kSuspectPenalty
                                       : std::clamp(2 * penalty_, kFirstPenalty, kLongestPenalty);
    avoided_until_ = now + penalty_;
    if (fault_.exchange(fault) == fault && fault != Fault::suspect) return;
  }
  if (faults_ == Faults::unlogged) return;
  log(Severity::warning, fmt::format("{} {}: {}", name(), phrase_for(fault), why));
}

void Link::credit() {
  if (fault_ == Fault::none) return;
  {
    const std::lock_guard lock(mutex_);
    // A cheater must not win its place back with one good answer.
    if (fault_ == Fault::suspect && Clock::now() < avoided_until_.load()) return;
    penalty_ = {};
    avoided_until_ = TimePoint{};
    if (fault_.exchange(Fault::none) == Fault::none) return;
  }
  log(Severity::info, name() + " answers again");
}

}  // namespace qhsm::client
