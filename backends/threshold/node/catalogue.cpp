#include "threshold/node/catalogue.hpp"

namespace qhsm::node {
namespace {

constexpr std::size_t kListBytes = std::size_t{2} << 20;
// A bound on the record and certificate of a typical key, and so on the keys in a page.
constexpr std::size_t kEntryBytes = 8192;

}  // namespace

wire::KeyInfo info_of(const Key& key, bool for_client) {
  wire::KeyInfo info{
      .id = key.id,
      .owner = key.owner,
      .uses = key.uses,
      .state = key.state(),
      .public_key = key.share ? key.share->record.key().public_key : key.whole->public_key};
  if (!for_client) return info;
  if (key.share) info.record = *key.share;
  if (key.facts) info.description = key.facts->described;
  if (key.whole && !key.whole->padding_key.empty()) {
    info.padding_key = key.whole->padding_key.open();
  }
  return info;
}

Catalogue::Catalogue(Core& core, Router& router) : core_(core) {
  router.add(kClient | kAdmin | kObserver, this, &Catalogue::list);
  router.add(kAnyone, this, &Catalogue::record);
}

void Catalogue::list(const CallPtr& call, wire::ListKeys& request) {
  const wire::Client* client = call->party().client;
  std::vector<Key> page;
  std::size_t size = 0;
  wire::KeyList list;
  core_.keys.for_each(request.after, [&](const Key& key, Millis) {
    if (!key.held() || (request.skip_own && key.owner == call->peer()) ||
        (client != nullptr && !client->may_use(key.id, key.owner))) {
      return true;
    }
    list.more = size >= kListBytes;
    if (list.more) return false;
    size += kEntryBytes;
    if (key.facts && key.facts->described) size += key.facts->described->description.size();
    page.push_back(key);
    return true;
  });
  for (const Key& key : page) list.keys.push_back(info_of(key, client != nullptr));
  call->reply(list);
}

void Catalogue::record(const CallPtr& call, wire::GetRecord& request) {
  threshold::HoldingPtr held = core_.keys.epoch(request.id);
  if (const std::optional<Key> key = core_.keys.find(request.id); key && key->share) {
    const wire::Client* client = call->party().client;
    refuse_unless(client == nullptr || client->may_use(key->id, key->owner), Reason::not_granted,
                  "the key has not been granted to this client");
    held = key->share;
  }
  refuse_unless(held != nullptr, Reason::unknown_key, "the record is not on this node");
  call->reply<threshold::CertifiedRecord>(*held);
}

}  // namespace qhsm::node
