// The group file: who the nodes, admins and clients are, and what each may do.
#pragma once

#include <string>
#include <tuple>

#include "threshold/wire/custodian.hpp"
#include "threshold/wire/identity.hpp"

namespace qhsm::wire {

inline constexpr std::size_t kMaxAdmins = 64;

struct NodeEntry {
  std::string address;
  IdentityKey identity{};
  std::optional<CustodianKey> custodian;  // Without one the node makes no backup.

  bool operator==(const NodeEntry&) const = default;
  static auto fields(auto& m) { return std::tie(m.address, m.identity, m.custodian); }
};

struct Admin {
  std::string name;
  IdentityKey key{};

  static auto fields(auto& m) { return std::tie(m.name, m.key); }
};

// At most `operations` at once, refilled evenly over `seconds`, for the group as a whole. Each node
// allows its part, k/n, so it takes all n nodes to reach the full rate.
struct Quota {
  std::uint32_t operations = 0;
  std::uint32_t seconds = 1;

  bool operator==(const Quota&) const = default;
  static auto fields(auto& m) { return std::tie(m.operations, m.seconds); }
};

struct Client {
  std::string name;
  IdentityKey key{};
  bool may_create = true;
  // Besides its own, it may use and list every key of these owners, who need not be clients any
  // more, and these single keys. Only a key's owner can describe or retire it.
  std::vector<IdentityKey> granted_owners;
  std::vector<ItemId> granted_keys;
  std::optional<Quota> quota;

  bool may_use(const ItemId& id, const IdentityKey& owner) const;
  static auto fields(auto& m) {
    return std::tie(m.name, m.key, m.may_create, m.granted_owners, m.granted_keys, m.quota);
  }
};

// For all clients together.
struct KeyQuota {
  std::optional<ItemId> key;  // Empty: each key that has no quota of its own.
  Quota quota;

  static auto fields(auto& m) { return std::tie(m.key, m.quota); }
};

struct Endorsement {
  IdentityKey admin{};
  Signature signature{};

  static auto fields(auto& m) { return std::tie(m.admin, m.signature); }
};

// One generation. A group with one node and k = 1 holds whole keys.
struct GroupFile {
  std::string name;
  std::array<std::uint8_t, 32> id{};  // Random, and the same in every generation.
  std::uint64_t generation = 1;
  Digest previous{};   // The hash of the generation before; zeros in the first.
  Millis expires = 0;  // After this, nodes take the file only from each other. 0: never.
  unsigned k = 0;
  std::uint32_t epoch_seconds = 300;
  std::uint32_t purge_after_seconds = 0;             // Of a key's retirement. 0: never.
  std::uint32_t session_key_seconds = 30U * 86400U;  // A session key unused for so long is erased.
  std::vector<NodeEntry> nodes;                      // Node i is nodes[i - 1].
  std::vector<Admin> admins;
  unsigned quorum = 1;
  std::vector<Client> clients;
  std::vector<KeyQuota> key_quotas;
  // By the admins of the generation before; the first file's by its own. Not part of the hash.
  std::vector<Endorsement> signatures;

  bool holds_whole_keys() const { return k == 1; }
  const Client* find_client(const IdentityKey& key) const;
  const Admin* find_admin(const IdentityKey& key) const;
  std::vector<IdentityKey> node_identities() const;

  static auto fields(auto& m) { return std::tuple_cat(signed_fields(m), std::tie(m.signatures)); }
  static auto signed_fields(auto& m) {
    return std::tie(m.name, m.id, m.generation, m.previous, m.expires, m.k, m.epoch_seconds,
                    m.purge_after_seconds, m.session_key_seconds, m.nodes, m.admins, m.quorum,
                    m.clients, m.key_quotas);
  }
};

// Drafts to fill in and sign. A successor expires a week after `now`.
GroupFile first_group_file(std::string name);
GroupFile successor_of(const GroupFile& file, Millis now);

Digest hash_of(const GroupFile& file);

// Throws CKR_DATA_INVALID, naming the fault, unless the content makes sense. Ignores signatures.
void check_group_file(const GroupFile& file);

// Adds this admin's signature, or replaces it, and drops any that an edit has made invalid.
void endorse(GroupFile& file, const Identity& admin);

// The same for any text, and how many different admins of `authority` have signed one.
void endorse(std::vector<Endorsement>& signatures, ByteView text, const Identity& admin);
unsigned count_endorsements(std::span<const Endorsement> signatures, ByteView text,
                            const GroupFile& authority);
unsigned count_endorsements(const GroupFile& file, const GroupFile& authority);

// The identity of whoever has a copy of the group file. It can read the status and the list of
// keys, and deliver what admins have signed.
Identity observer_of(const GroupFile& file);

}  // namespace qhsm::wire
