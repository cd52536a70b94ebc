#include "threshold/client/group_key_holder.hpp"

#include <set>

#include "base/log.hpp"
#include "threshold/client/call.hpp"
#include "threshold/client/enrolment.hpp"
#include "threshold/client/key_list.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;

struct Description {
  unsigned format = 1;
  Bytes padding_key;
  Bytes objects;

  static auto fields(auto& m) { return std::tie(m.format, m.padding_key, m.objects); }
};

wire::ItemId id_of(const HeldKey& key) {
  return wire::from_cbor<KeyReference>(key.reference.expose()).id;
}

// Whether `needed` of `nodes` took the note. The call keeps time for one more such round.
bool is_taken(Call& call, const wire::KeyNote& note, const Links& nodes, std::size_t needed) {
  call.ask_each(nodes, note);
  const TimePoint until = Clock::now() + call.client().timeout() * 2 / 3;
  return call.at_least<wire::KeyNote>(needed, until).size() >= needed;
}

// Former nodes may have yet to hand the key over.
bool is_taken_by_any(Call& call, const wire::KeyNote& note) {
  return is_taken(call, note, call.client().newest_links(), 1) ||
         is_taken(call, note, call.client().former_links(), 1);
}

std::size_t count_not_knowing(const Call& call, const Links& nodes) {
  return static_cast<std::size_t>(std::ranges::count_if(nodes, [&](Link* node) {
    const wire::Refusal* refusal = call.refusal_of(*node);
    return refusal != nullptr && refusal->reason == wire::Reason::unknown_key;
  }));
}

// Whether the node's last answer shows that it has the key.
bool knows_key(const Call& call, Link& node) {
  const wire::Refusal* refusal = call.refusal_of(node);
  if (refusal == nullptr) return call.trouble_of(node).empty();
  return refusal->reason != wire::Reason::unknown_key &&
         refusal->reason != wire::Reason::not_granted;
}

// Of k nodes of one committee, one is honest and passes the note on to those that are down.
bool retire(Call& call, const wire::KeyNote& note, const wire::History& history) {
  Client& client = call.client();
  const unsigned k = history.membership()->k;
  const Links nodes = client.links(*history.membership());
  if (k > 1) {
    // A note cannot be taken back, so none is sent while too few nodes are there.
    call.ask_each(nodes, wire::GetStatus{});
    if (call.at_least<wire::GetStatus>(k).size() < k) return false;
    if (client.group().generation() != history.generation()) return false;
    call.extend(client.timeout());
  }
  if (is_taken(call, note, nodes, k)) return true;
  // What has been purged needs no retiring. But new nodes also lack a key that has yet to move.
  const bool seems_purged = count_not_knowing(call, nodes) >= k;
  const threshold::MembershipPtr old = history.previous_committee();
  if (old == nullptr) return seems_purged;
  const Links old_nodes = client.links(*old);
  if (is_taken(call, note, old_nodes, old->k)) return true;
  return seems_purged &&
         std::ranges::none_of(old_nodes, [&](Link* node) { return knows_key(call, *node); });
}

// A token's own keys are in its store, except for one that an admin has brought back.
bool is_granted(const wire::Client& self, const wire::ItemId& id, const wire::IdentityKey& owner) {
  return owner == self.key ? std::ranges::find(self.granted_keys, id) != self.granted_keys.end()
                           : self.may_use(id, owner);
}

// The client's entry in the newest group file, and what the nodes list under it.
std::pair<wire::Client, std::vector<wire::KeyInfo>> list_granted(Client& client) {
  client.group().reread();
  for (;;) {
    const HistoryPtr history = client.group().history();
    const wire::Client* entry = history->newest().find_client(client.identity().key());
    const wire::Client self = entry != nullptr ? *entry : wire::Client{};
    // Without grants this only looks for new ones, which is not worth a long wait.
    const bool expects_keys = !self.granted_keys.empty() || !self.granted_owners.empty();
    Call call(client, "list the keys",
              expects_keys ? client.timeout() : std::min<Duration>(client.timeout(), 1s));
    std::vector<wire::KeyInfo> found = list_keys(call, self.granted_keys.empty());
    if (client.group().generation() == history->generation()) return {self, std::move(found)};
  }
}

}  // namespace

KeyPair KeyOnNodes::reveal() const {
  fail(CKR_KEY_UNEXTRACTABLE, "a key that nodes hold cannot be read");
}

threshold::Uses GroupKeyHolder::uses_of(const KeyPolicy& policy) {
  return {policy.sign, policy.decrypt, policy.agree, policy.temporary};
}

HeldKey GroupKeyHolder::hold(const KeyReference& reference, PublicKey public_key,
                             SecretBytes padding_key) {
  remember_group(*vault_, *client_);
  return {std::move(public_key), wire::to_secret_cbor(reference), std::move(padding_key)};
}

// A node that missed this would erase its share when the session key seems to be forgotten.
void GroupKeyHolder::keep(const HeldKey& key) {
  const auto note = wire::make_note(client_->identity(), id_of(key), wire::NoteKind::keep);
  for (Call call(*client_, "store the session key, which takes every node");; call.pause()) {
    const Links nodes = client_->newest_links();
    call.ask_each(nodes, note);
    if (call.replies<wire::KeyNote>().size() == nodes.size()) return;
    if (call.final_refusals(nodes) == nodes.size()) call.fail(CKR_FUNCTION_REJECTED);
  }
}

void GroupKeyHolder::destroy(const HeldKey& key) {
  const auto note = wire::make_note(client_->identity(), id_of(key), wire::NoteKind::destroy);
  client_->group().reread();
  for (;;) {
    const HistoryPtr history = client_->group().history();
    Call call(*client_, "retire the key");
    const bool is_retired = retire(call, note, *history);
    // A node may have brought a newer group file, with other nodes or another k.
    if (client_->group().generation() != history->generation()) continue;
    if (is_retired) return;
    call.fail();
  }
}

void GroupKeyHolder::abandon(const HeldKey& key) {
  const auto note = wire::make_note(client_->identity(), id_of(key), wire::NoteKind::destroy);
  client_->group().reread();
  Call call(*client_, "retire the key");
  if (!is_taken_by_any(call, note) && count_not_knowing(call, client_->newest_links()) == 0) {
    call.fail();
  }
}

void GroupKeyHolder::describe(const HeldKey& key, ByteView description) {
  const Bytes encoded = wire::to_cbor(
      Description{.padding_key = publish_padding_key(key), .objects = to_bytes(description)});
  require(encoded.size() <= wire::kMaxDescriptionSize, CKR_DEVICE_MEMORY,
          "the key's attributes and certificates exceed 128 KiB");
  const auto note =
      wire::make_note(client_->identity(), id_of(key), wire::NoteKind::describe, encoded);
  client_->group().reread();
  Call call(*client_, "describe the key");
  if (!is_taken_by_any(call, note)) call.fail();
}

void GroupKeyHolder::take_in(const wire::KeyInfo& info) {
  const auto known = listed_.find(info.id);
  if (known != listed_.end() && info.description->time <= known->second.described) return;
  const wire::KeyNote& note = *info.description;
  const wire::IdentityKey& owner = known != listed_.end() ? known->second.owner : info.owner;
  require(note.key == info.id && note.kind == wire::NoteKind::describe && wire::is_by(note, owner),
          CKR_DEVICE_ERROR, "its description is not its owner's");
  auto description = wire::from_cbor<Description>(note.description);
  if (known == listed_.end()) {
    Shielded padding_key(accept_shared(info, description.padding_key).expose());
    listed_[info.id] = {info.public_key, owner, std::move(padding_key)};
  }
  listed_[info.id].described = note.time;
  listed_[info.id].description = std::move(description.objects);
}

std::vector<SharedKey> GroupKeyHolder::shared_keys() {
  const std::lock_guard lock(listing_mutex_);
  const auto [self, found] = list_granted(*client_);
  remember_group(*vault_, *client_);

  std::set<wire::ItemId> live;
  std::set<wire::ItemId> retired;
  for (const wire::KeyInfo& info : found) {
    if (info.state == wire::KeyState::retired) retired.insert(info.id);
    if (info.state != wire::KeyState::live || !info.description) continue;
    try {
      if (is_granted(self, info.id, info.owner)) take_in(info);
      live.insert(info.id);
    } catch (const Error& error) {
      log(Severity::warning, std::string("a shared key is left out: ") + error.what());
    }
  }
  // In the middle of a reshare the nodes that answered may not have the key yet.
  const bool reshared = client_->group().history()->previous_committee() != nullptr;
  std::erase_if(listed_, [&](const auto& entry) {
    const auto& [id, key] = entry;
    return !is_granted(self, id, key.owner) ||
           (!live.contains(id) && (!reshared || retired.contains(id)));
  });

  std::vector<SharedKey> keys;
  keys.reserve(listed_.size());
  for (const auto& [id, key] : listed_) {
    keys.push_back(
        {{key.public_key, wire::to_secret_cbor(KeyReference{.id = id}), key.padding_key.open()},
         key.description});
  }
  return keys;
}

}  // namespace qhsm::client
