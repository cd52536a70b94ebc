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

// Returns how many nodes took the note. If they are fewer than `needed`, it turns to the former
// nodes too, which may have yet to hand the key over.
std::size_t tell(Call& call, const wire::KeyNote& note, std::size_t needed) {
  Client& client = call.client();
  const auto takers_among = [&](const Links& nodes, std::size_t enough) {
    call.ask_each(nodes, note);
    return call.at_least<wire::KeyNote>(enough, Clock::now() + client.timeout() * 2 / 3).size();
  };
  const std::size_t takers = takers_among(client.newest_links(), needed);
  return takers >= needed ? takers : takers + takers_among(client.former_links(), needed - takers);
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

// Of k nodes one is honest, and passes the note on to those that are down.
void GroupKeyHolder::destroy(const HeldKey& key) {
  client_->group().reread();
  const threshold::MembershipPtr members = client_->group().history()->membership();
  const Links nodes = client_->links(*members);
  Call call(*client_, "retire the key");
  if (members->k > 1) {
    // A note cannot be taken back, so none is sent while too few nodes are there.
    call.ask_each(nodes, wire::GetStatus{});
    if (call.at_least<wire::GetStatus>(members->k).size() < members->k) call.fail();
    call.extend(client_->timeout());
  }
  const auto note = wire::make_note(client_->identity(), id_of(key), wire::NoteKind::destroy);
  std::size_t done = tell(call, note, members->k);
  for (Link* node : nodes) {
    // What has been purged needs no retiring.
    const wire::Refusal* refusal = call.refusal_of(*node);
    if (refusal != nullptr && refusal->reason == wire::Reason::unknown_key) ++done;
  }
  if (done < members->k) call.fail();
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
  if (tell(call, note, 1) == 0) call.fail();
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
  const bool reshared = client_->group().history()->membership()->since > 1;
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
