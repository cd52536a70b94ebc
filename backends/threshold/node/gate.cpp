#include "threshold/node/gate.hpp"

#include <fmt/core.h>

#include "crypto/hash.hpp"

namespace qhsm::node {
namespace {

constexpr std::size_t kMaxKeys = 200'000;

void charge(Core& core, const Call& call, Quotas::Limit key, double cost) {
  refuse_unless(!core.audit.backed_up(), Reason::busy, "the node cannot write its audit log");
  const wire::Client& client = *call.party().client;
  const Quotas::Limit own{client.key, client.quota ? &*client.quota : nullptr};
  refuse_unless(core.quotas.take(own, key, cost, unix_time_ms()), Reason::over_quota,
                "the client's or the key's quota is used up");
}

void record(Core& core, const Call& call, Use use, std::string detail) {
  const auto index = static_cast<std::size_t>(use);
  ++core.counters.uses.at(index);
  core.audit.record(call.party().name, kUseNames.at(index), std::move(detail));
}

}  // namespace

Key usable_key(Core& core, const Call& call, const ItemId& id) {
  const auto refuse = [&](Reason reason, const char* why) {
    throw Refused(reason, fmt::format("key {} {}", short_hex(id), why));
  };
  std::optional<Key> key = core.keys.find(id);
  if (!key || !key->held()) refuse(Reason::unknown_key, "is not on this node");
  if (!call.party().client->may_use(id, key->owner)) {
    refuse(Reason::not_granted, "has not been granted to this client");
  }
  if (key->state() == wire::KeyState::retired) refuse(Reason::retired, "has been retired");
  if (key->uses.temporary) core.keys.mark_used(id, unix_time_ms());
  return std::move(*key);
}

void commit_use(Core& core, const Call& call, const Key& key, Use use, unsigned nodes_needed,
                ByteView input_digest) {
  const unsigned nodes = key.share ? key.share->members->n() : 1;
  charge(core, call, {key.id, call.policy().quota_of(key.id)},
         static_cast<double>(nodes) / nodes_needed);
  record(core, call, use, fmt::format("key={} input={}", short_hex(key.id), to_hex(input_digest)));
}

Bytes audit_digest(ByteView input) { return digest_of(Hash::sha256, input); }

void commit_creation(Core& core, const Call& call) {
  refuse_unless(call.party().client->may_create, Reason::not_granted,
                "this client may not create keys");
  require(core.keys.held_count() < kMaxKeys, CKR_DEVICE_MEMORY,
          "the node holds 200,000 keys: purge some");
  charge(core, call, {}, 1);
}

void record_creation(Core& core, const Call& call, const ItemId& id, const PublicKey& key) {
  record(core, call, Use::create,
         fmt::format("key={} type={}", short_hex(id), wire::type_name(key)));
}

}  // namespace qhsm::node
