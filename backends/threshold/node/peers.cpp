#include "threshold/node/peers.hpp"

#include <fmt/core.h>

#include "threshold/protocol/epoch.hpp"

namespace qhsm::node {
namespace {

// Signatures that began in the old epoch still need its connections.
constexpr auto kEpochOverlap = 2s;
constexpr auto kUnusedLife = 60s;
// Short enough that no firewall forgets the connection first.
constexpr auto kLinkIdleLimit = 120s;
constexpr auto kProofTime = 10s;
// Each failure in a row adds a step to the pause before the next try.
constexpr auto kRetryStep = 50ms;
constexpr std::chrono::milliseconds kLongestRetry = 1s;
// So that an outage is logged once, and a peer that is only a moment behind is not.
constexpr unsigned kFailureToLog = 5;
constexpr auto kLookUpPeriod = 5s;
constexpr std::size_t kMaxWaitingBytes = std::size_t{16} << 20;
constexpr wire::Tag kProofTag = 1;

}  // namespace

Peers::Peers(Core& core) : core_(core) {
  core.loop.every(100ms, [this] { tend(); });
}

Peers::~Peers() {
  for (const auto& [name, link] : links_) {
    if (link.connection) link.connection->close("the node is stopping");
  }
}

void Peers::send(const IdentityKey& to, const std::optional<Digest>& epoch, ByteView message) {
  const Name name{to, epoch};
  ConnectionPtr connection;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = epoch ? links_.find(name) : links_.try_emplace(name).first;
    if (found == links_.end()) return;
    Link& link = found->second;
    const Instant now = Clock::now();
    if (!epoch) link.ends = now + kUnusedLife;
    if (!link.ready || link.connection->closed()) {
      dial_if_due(name, link, now);
      if (link.waiting_bytes + message.size() > kMaxWaitingBytes) return;
      link.waiting_bytes += message.size();
      link.waiting.emplace_back(message);
      return;
    }
    connection = link.connection;
  }
  connection->send(message);
}

void Peers::change_epoch(const ItemId& committee, const threshold::HoldingPtr& epoch) {
  const std::scoped_lock lock(mutex_);
  const Instant now = Clock::now();
  for (auto& [name, link] : links_) {
    if (name.epoch && link.committee == committee) {
      link.ends = std::min(link.ends, link.ready ? now + kEpochOverlap : now);
    }
  }
  if (!epoch) return;
  for (const IdentityKey& peer : epoch->members->nodes) {
    if (peer == core_.self()) continue;
    const Name name{peer, epoch->hash};
    Link& link = links_[name];
    link.committee = committee;
    link.ends = Instant::max();
    dial_if_due(name, link, now);
  }
}

void Peers::reconnect(const IdentityKey& peer) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, link] : links_) {
    if (name.peer == peer && link.ready) link.connection->close("the peer has stopped answering");
  }
}

void Peers::tend() {
  const std::scoped_lock lock(mutex_);
  const Instant now = Clock::now();
  for (auto each = links_.begin(); each != links_.end();) {
    auto& [name, link] = *each;
    if (now >= link.ends) {
      if (link.connection) link.connection->close("it is no longer needed");
      each = links_.erase(each);
      continue;
    }
    if (link.connection) {
      link.connection->enforce_deadlines(now, kLinkIdleLimit);
      if (!link.ready && now > link.dialled + kProofTime) {
        link.connection->close("it gave no proof");
      }
    }
    dial_if_due(name, link, now);
    ++each;
  }
}

void Peers::dial_if_due(const Name& name, Link& link, Instant now) {
  const auto failed = [&](std::string_view why) {
    link.waiting.clear();
    link.waiting_bytes = 0;
    if (++link.failures == kFailureToLog && !name.epoch) {
      log(Severity::warning,
          fmt::format("cannot reach {}: {}", core_.authority.policy()->name_of(name.peer), why));
    }
  };
  if (link.connection) {
    if (!link.connection->closed()) return;
    // A peer that refuses our identity says so only after our side of the handshake is over.
    if (link.ready && now > link.dialled + kLongestRetry) {
      link.failures = 0;
    } else {
      failed(link.connection->why_closed());
    }
    link.ready = false;
    link.connection.reset();
  }
  if (now < link.dialled + std::min(kRetryStep * link.failures, kLongestRetry)) return;
  const std::optional<wire::Endpoint> endpoint = endpoint_for(name, link, now);
  if (!endpoint) return;
  link.dialled = now;
  try {
    link.connection = std::make_shared<Connection>(
        core_.loop, core_.budgets, wire::Channel::connect(core_.tls, {*endpoint}, name.peer),
        Connection::Events{
            [this, name](const ConnectionPtr& connection) { established(name, connection); },
            [this, name](Slot slot, const SecretBytes& message) {
              received(name, std::move(slot), message.expose());
            }});
    link.connection->start();
  } catch (const std::exception& error) {
    failed(error.what());
  }
}

std::optional<wire::Endpoint> Peers::endpoint_for(const Name& name, const Link& link, Instant now) {
  const PolicyPtr policy = core_.authority.policy();
  const wire::NodeEntry* node = policy->history().find_node(name.peer);
  if (node == nullptr) return std::nullopt;
  const auto [entry, added] = places_.try_emplace(node->address);
  Place& place = entry->second;
  const bool doubtful = link.failures != 0 || place.endpoints.empty();
  if (added || (doubtful && !place.looking && now > place.looked_up + kLookUpPeriod)) {
    place.looking = true;
    core_.helper.post([this, &place, address = node->address] {
      std::vector<wire::Endpoint> endpoints;
      run_logged([&] { endpoints = wire::resolve(address); });
      {
        const std::scoped_lock lock(mutex_);
        if (!endpoints.empty()) place.endpoints = std::move(endpoints);
        place.looked_up = Clock::now();
        place.looking = false;
      }
      tend();
    });
  }
  if (place.endpoints.empty()) return std::nullopt;
  return place.endpoints[link.failures % place.endpoints.size()];
}

threshold::HoldingPtr Peers::epoch_of(const Name& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = links_.find(name);
  if (found == links_.end()) return nullptr;
  threshold::HoldingPtr epoch = core_.keys.epoch(found->second.committee);
  return epoch && epoch->hash == name.epoch ? epoch : nullptr;
}

void Peers::established(const Name& name, const ConnectionPtr& connection) {
  if (!name.epoch) {
    open(name, connection);
  } else if (const threshold::HoldingPtr epoch = epoch_of(name)) {
    const wire::ProveEpoch request{*epoch, threshold::prove_epoch(*epoch, connection->binding())};
    connection->send(wire::encode_request(kProofTag, request).expose());
  }
}

void Peers::received(const Name& name, Slot slot, ByteView message) {
  const ConnectionPtr connection = slot.connection();
  try {
    const wire::Envelope envelope = wire::open_envelope(message);
    if (name.epoch) {
      if (envelope.tag == kProofTag) check_proof(name, connection, envelope);
    } else if (envelope.kind == wire::Kind::reply) {
      on_reply(std::move(slot), envelope);
    }
  } catch (const std::exception& error) {
    connection->close(error.what());
    log(Severity::warning,
        fmt::format("{}: {}", core_.authority.policy()->name_of(name.peer), error.what()));
  }
}

void Peers::check_proof(const Name& name, const ConnectionPtr& connection,
                        const wire::Envelope& reply) {
  if (reply.kind != wire::Kind::reply) {
    auto refusal = wire::read_body<wire::Refusal>(reply);
    connection->close(refusal.text);
    if (refusal.records.size() == 1) on_newer_records(std::move(refusal.records));
    return;
  }
  const threshold::HoldingPtr epoch = epoch_of(name);
  if (!epoch) return;
  const threshold::NodeId peer = epoch->members->number_of(name.peer).value();
  threshold::insist(threshold::epoch_proven(epoch->record, peer, connection->binding(),
                                            wire::read_body<wire::Signature>(reply)),
                    threshold::Check::epoch_proof, peer);
  open(name, connection);
}

void Peers::open(const Name& name, const ConnectionPtr& connection) {
  const std::scoped_lock lock(mutex_);
  const auto found = links_.find(name);
  if (found == links_.end() || found->second.connection != connection) return;
  Link& link = found->second;
  link.ready = true;
  link.waiting_bytes = 0;
  for (const SecretBytes& message : std::exchange(link.waiting, {})) {
    connection->send(message.expose());
  }
}

}  // namespace qhsm::node
