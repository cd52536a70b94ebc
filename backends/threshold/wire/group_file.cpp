#include "threshold/wire/group_file.hpp"

#include <fmt/core.h>
#include <openssl/asn1.h>

#include <set>

#include "crypto/hedge.hpp"
#include "crypto/openssl.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/wire/address.hpp"
#include "threshold/wire/codec.hpp"

namespace qhsm::wire {
namespace {

constexpr Millis kSuccessorLife = Millis{7} * 86'400'000;
constexpr Millis kYear10000 = 253'402'300'800'000;
constexpr std::size_t kMaxNameSize = 255;
constexpr std::size_t kMaxFileSize = std::size_t{1} << 20;

void expect(bool holds, std::string_view why) {
  if (!holds) throw Error(CKR_DATA_INVALID, fmt::format("in the group file, {}", why));
}

Bytes signed_form(const GroupFile& file) {
  return std::apply([](const auto&... items) { return labelled("qhsm group file 1", items...); },
                    GroupFile::signed_fields(file));
}

void check_text(const std::string& text) {
  const ErrorMark mark;
  expect(!text.empty() && text.size() <= kMaxNameSize &&
             ASN1_mbstring_copy(nullptr, bytes_of(text).data(), static_cast<int>(text.size()),
                                MBSTRING_UTF8, B_ASN1_UTF8STRING) > 0,
         "each name and address must be 1 to 255 bytes of UTF-8");
}

void check_nodes(const GroupFile& file) {
  const std::size_t n = file.nodes.size();
  expect(n >= 1 && n <= threshold::kMaxNodes, "there must be 1 to 16 nodes");
  expect(n == 1 ? file.k == 1 : file.k >= 2 && file.k <= n,
         "the threshold must be from 2 to the number of nodes, or 1 for a single node");
  std::set<std::string_view> addresses;
  for (const NodeEntry& node : file.nodes) {
    check_text(node.address);
    try {
      check_address(node.address);
    } catch (const Error& error) {
      expect(false, error.what());
    }
    expect(addresses.insert(node.address).second, "two nodes have the same address");
  }
}

void check_quota(const Quota& quota, const GroupFile& file) {
  // A node counts an operation as n/k, so a smaller quota would allow none.
  const std::size_t least = (file.nodes.size() + file.k - 1) / file.k;
  expect(quota.seconds >= 1 && quota.operations >= least,
         fmt::format("a quota must allow at least {} operations, over at least 1 second", least));
}

void check_parties(const GroupFile& file) {
  std::set<IdentityKey> keys;
  const auto claim = [&](const IdentityKey& key) {
    expect(keys.insert(key).second, fmt::format("the key {} is listed twice", to_hex(key)));
  };
  for (const NodeEntry& node : file.nodes) claim(node.identity);
  expect(file.admins.size() <= kMaxAdmins, "there may be at most 64 admins");
  expect(file.quorum >= 1 && file.quorum <= file.admins.size(),
         "the quorum must be from 1 to the number of admins");
  for (const Admin& admin : file.admins) {
    check_text(admin.name);
    claim(admin.key);
  }
  for (const Client& client : file.clients) {
    check_text(client.name);
    claim(client.key);
    if (client.quota) check_quota(*client.quota, file);
  }
}

}  // namespace

bool Client::may_use(const ItemId& id, const IdentityKey& owner) const {
  return owner == key || std::ranges::find(granted_owners, owner) != granted_owners.end() ||
         std::ranges::find(granted_keys, id) != granted_keys.end();
}

const Client* GroupFile::find_client(const IdentityKey& key) const {
  const auto found = std::ranges::find(clients, key, &Client::key);
  return found == clients.end() ? nullptr : &*found;
}

const Admin* GroupFile::find_admin(const IdentityKey& key) const {
  const auto found = std::ranges::find(admins, key, &Admin::key);
  return found == admins.end() ? nullptr : &*found;
}

std::vector<IdentityKey> GroupFile::node_identities() const {
  std::vector<IdentityKey> identities(nodes.size());
  std::ranges::transform(nodes, identities.begin(), &NodeEntry::identity);
  return identities;
}

GroupFile first_group_file(std::string name) {
  GroupFile file{.name = std::move(name)};
  random_bytes("group id", file.id);
  return file;
}

GroupFile successor_of(const GroupFile& file, Millis now) {
  GroupFile next = file;
  next.generation = file.generation + 1;
  next.previous = hash_of(file);
  next.expires = now + kSuccessorLife;
  next.signatures.clear();
  return next;
}

Digest hash_of(const GroupFile& file) { return threshold::sha512(signed_form(file)); }

void check_group_file(const GroupFile& file) {
  check_text(file.name);
  expect(file.generation >= 1, "the generation must be at least 1");
  expect(file.expires < kYear10000, "the expiry is too far off");
  expect(file.epoch_seconds >= 1, "the epoch must be at least 1 second");
  expect(file.session_key_seconds >= 1, "session keys must last at least 1 second");
  check_nodes(file);
  check_parties(file);
  std::set<std::optional<ItemId>> limited;
  for (const KeyQuota& each : file.key_quotas) {
    check_quota(each.quota, file);
    expect(limited.insert(each.key).second, "a key has two quotas");
  }
  expect(file.signatures.size() <= kMaxAdmins, "there may be at most 64 signatures");
  expect(signed_form(file).size() <= kMaxFileSize, "one generation may take at most 1 MiB");
}

void endorse(std::vector<Endorsement>& signatures, ByteView text, const Identity& admin) {
  std::erase_if(signatures, [&](const Endorsement& each) {
    return each.admin == admin.key() || !threshold::signed_by(each.admin, text, each.signature);
  });
  signatures.push_back({admin.key(), admin.sign(text)});
}

void endorse(GroupFile& file, const Identity& admin) {
  endorse(file.signatures, signed_form(file), admin);
}

unsigned count_endorsements(std::span<const Endorsement> signatures, ByteView text,
                            const GroupFile& authority) {
  // Only an admin's first signature is tried, so the sender cannot choose the amount of work.
  return static_cast<unsigned>(std::ranges::count_if(authority.admins, [&](const Admin& admin) {
    const auto found = std::ranges::find(signatures, admin.key, &Endorsement::admin);
    return found != signatures.end() && threshold::signed_by(admin.key, text, found->signature);
  }));
}

unsigned count_endorsements(const GroupFile& file, const GroupFile& authority) {
  return count_endorsements(file.signatures, signed_form(file), authority);
}

Identity observer_of(const GroupFile& file) {
  const Digest hash = threshold::sha512(labelled("qhsm observer 1", file.id));
  return Identity(ByteView(hash).first(kSeedSize));
}

}  // namespace qhsm::wire
