#include "threshold/node/server.hpp"

#include <fmt/core.h>

namespace qhsm::node {
namespace {

constexpr std::size_t kMaxStrangers = 256;
constexpr std::size_t kMaxPerClient = 2048;
constexpr std::size_t kMaxPerOther = 64;
constexpr auto kIdleLimit = 15min;

}  // namespace

Server::Server(Core& core, const Router& router, std::string_view address)
    : core_(core),
      router_(router),
      acceptor_(
          core.loop, address, [this](FileDescriptor socket) { take(std::move(socket)); },
          [this] {
            const std::scoped_lock lock(mutex_);
            return evict_stranger();
          }) {
  core.loop.every(500ms, [this] { sweep(); });
}

Server::~Server() {
  const auto close = [](const std::list<Visitor>& visitors) {
    for (const Visitor& each : visitors) each.connection->close("the node is stopping");
  };
  close(strangers_);
  for (const auto& [identity, visitors] : known_) close(visitors);
}

void Server::take(FileDescriptor socket) {
  const auto is_known = [this](const IdentityKey& identity) {
    return core_.authority.policy()->find(identity) != nullptr;
  };
  const auto session = std::make_shared<Session>();
  const auto connection = std::make_shared<Connection>(
      core_.loop, core_.budgets, wire::Channel::accept(core_.tls, std::move(socket), is_known),
      Connection::Events{[this](const ConnectionPtr& established) { admit(established); },
                         [this, session](Slot slot, const SecretBytes& message) {
                           router_.dispatch(std::move(slot), session, message.expose());
                         }});
  {
    const std::scoped_lock lock(mutex_);
    if (strangers_.size() >= kMaxStrangers) evict_stranger();
    strangers_.push_back({connection, session});
  }
  connection->start();
}

bool Server::evict_stranger() {
  // One that has failed, else the oldest that is silent, else the oldest. A silent newcomer's first
  // bytes may be on their way, so only the older half is searched for silence.
  auto victim = std::ranges::find_if(strangers_,
                                     [](const Visitor& each) { return each.connection->closed(); });
  if (victim == strangers_.end()) {
    const auto half = std::next(strangers_.begin(), std::ssize(strangers_) / 2);
    victim = std::find_if(strangers_.begin(), half,
                          [](const Visitor& each) { return !each.connection->heard(); });
    if (victim == half) victim = strangers_.begin();
  }
  if (victim == strangers_.end()) return false;
  victim->connection->close("too many handshakes at once");
  strangers_.erase(victim);
  ++core_.counters.failed_handshakes;
  return true;
}

void Server::admit(const ConnectionPtr& connection) {
  const bool is_client =
      core_.authority.policy()->file().find_client(connection->peer()) != nullptr;
  const std::scoped_lock lock(mutex_);
  const auto visitor = std::ranges::find(strangers_, connection, &Visitor::connection);
  if (visitor == strangers_.end()) return;
  ++core_.counters.handshakes;
  std::list<Visitor>& own = known_[connection->peer()];
  if (own.size() >= (is_client ? kMaxPerClient : kMaxPerOther)) {
    const auto victim = std::ranges::min_element(own, {}, [](const Visitor& each) {
      return each.connection->closed() ? Instant::min() : each.connection->last_active();
    });
    victim->connection->close("its identity has too many connections");
    own.erase(victim);
  }
  own.splice(own.end(), strangers_, visitor);
}

void Server::sweep() {
  const Instant now = Clock::now();
  const threshold::Clocks clocks = frost_clocks();
  std::size_t failed = 0;
  std::string example;
  {
    const std::scoped_lock lock(mutex_);
    failed = strangers_.remove_if([&](const Visitor& each) {
      each.connection->enforce_deadlines(now, kIdleLimit);
      if (!each.connection->closed() || each.connection->established()) return false;
      example = each.connection->why_closed();
      return true;
    });
    std::size_t open = strangers_.size();
    for (auto& [identity, visitors] : known_) {
      // Looked up under the lock, so that it is no older than the policy that admitted them.
      const bool revoked = !visitors.empty() && core_.authority.policy()->find(identity) == nullptr;
      visitors.remove_if([&](const Visitor& each) {
        if (revoked) each.connection->close("its identity has been revoked");
        each.connection->enforce_deadlines(now, kIdleLimit);
        each.session->expire(clocks);
        return each.connection->closed();
      });
      open += visitors.size();
    }
    core_.counters.connections = open;
  }
  core_.counters.failed_handshakes += failed;
  if (failed != 0) {
    log(Severity::warning, fmt::format("{} handshakes failed; the last: {}", failed, example));
  }
}

}  // namespace qhsm::node
