#include "threshold/node/gossip.hpp"

namespace qhsm::node {
namespace {

constexpr std::size_t kFactBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxIdleKeys = 256;
constexpr unsigned kMaxUnanswered = 5;
// Facts about a key that a node does not hold yet are dropped, so it reads everything again once it
// has had time to catch up, and now and then after that.
constexpr auto kFirstRereading = 15s;
constexpr auto kRereadingPeriod = 6h;

}  // namespace

Gossip::Gossip(Core& core, Router& router, Peers& peers, GroupFiles& files, KeyLife& life)
    : core_(core),
      peers_(peers),
      files_(files),
      life_(life),
      next_rereading_(Clock::now() + kFirstRereading) {
  router.add(kNode, this, &Gossip::answer);
  core.keeper.every(1s, [this] { ask(); });
  peers.on_reply = [this](Slot slot, const wire::Envelope& reply) {
    const IdentityKey peer = slot.connection()->peer();
    {
      const std::scoped_lock lock(mutex_);
      unanswered_[peer] = 0;
    }
    core_.keeper.post([this, peer, held = std::make_shared<Slot>(std::move(slot)),
                       news = wire::read_body<wire::News>(reply)] { hear(peer, news); },
                      kNode);
  };
}

void Gossip::answer(const CallPtr& call, wire::Gossip& request) {
  refuse_unless(request.idle_keys.size() <= kMaxIdleKeys, Reason::invalid, "too many idle keys");
  const wire::History& history = call->policy().history();
  wire::News news{.files = page_after(history, request.generation), .next = request.since};
  // A node that has been replaced learns of that, and of nothing else.
  if (colleagues().contains(call->peer())) news.facts = core_.keys.changes(news.next, kFactBytes);
  for (const ItemId& id : request.idle_keys) {
    const std::optional<Key> key = core_.keys.find(id);
    if (!key || !key->held() || life_.is_idle(*key, core_.keys.last_use(id))) {
      news.unused.push_back(id);
    }
  }
  call->reply(news);
}

std::set<IdentityKey> Gossip::colleagues() const {
  const threshold::MembershipPtr newest = core_.authority.policy()->history().membership();
  std::set<IdentityKey> nodes(newest->nodes.begin(), newest->nodes.end());
  for (const threshold::HoldingPtr& epoch : core_.keys.epochs()) {
    nodes.insert(epoch->members->nodes.begin(), epoch->members->nodes.end());
  }
  nodes.erase(core_.self());
  return nodes;
}

void Gossip::ask() {
  if (Clock::now() >= next_rereading_) {
    sources_.clear();
    next_rereading_ = Clock::now() + kRereadingPeriod;
  }
  if (pace_.take_turn()) sift_idle_keys();
  for (auto& [node, source] : sources_) source.unused.clear();
  wire::Gossip request{.generation = core_.authority.policy()->history().generation(),
                       .idle_keys = idle_keys_};
  for (const IdentityKey& peer : colleagues()) {
    if (has_gone_quiet(peer)) peers_.reconnect(peer);
    request.since = sources_[peer].cursor;
    peers_.send(peer, std::nullopt, wire::encode_request(1, request).expose());
  }
}

bool Gossip::has_gone_quiet(const IdentityKey& peer) {
  const std::scoped_lock lock(mutex_);
  unsigned& count = unanswered_[peer];
  count = (count + 1) % (kMaxUnanswered + 1);
  return count == 0;
}

// Erases the idle session keys that all their nodes have just called unused, and lists the others
// to ask about. A key that was kept, or is used through other nodes, is never among the first.
void Gossip::sift_idle_keys() {
  std::vector<ItemId> abandoned;
  idle_keys_.clear();
  core_.keys.for_each({}, [&](const Key& key, Millis last_used) {
    if (!life_.is_idle(key, last_used)) return true;
    const bool agreed =
        std::ranges::all_of(key.share->members->nodes, [&](const IdentityKey& node) {
          return node == core_.self() || sources_[node].unused.contains(key.id);
        });
    (agreed ? abandoned : idle_keys_).push_back(key.id);
    return idle_keys_.size() < kMaxIdleKeys;
  });
  life_.erase(abandoned, "as an unused session key");
}

void Gossip::hear(const IdentityKey& peer, const wire::News& news) {
  const std::string source = core_.authority.policy()->name_of(peer);
  run_logged([&] { files_.accept(news.files, source); });
  life_.learn(news.facts, peer);
  sources_[peer] = {news.next, {news.unused.begin(), news.unused.end()}};
}

}  // namespace qhsm::node
