// The group files that a node has accepted, and so who may do what.
#pragma once

#include "threshold/node/rows.hpp"
#include "threshold/wire/history.hpp"

namespace qhsm::node {

using wire::Digest;
using wire::IdentityKey;
using wire::ItemId;
using wire::Millis;

// Bits, so that a set of roles is their sum.
enum Role : unsigned { kObserver = 1, kAdmin = 2, kClient = 4, kNode = 8, kAnyone = 15 };

struct Party {
  Role role;
  std::string name;  // For logs. It ends with the start of the identity key.
  const wire::Client* client = nullptr;
};

// Immutable.
class Policy {
 public:
  explicit Policy(wire::History history);

  const wire::History& history() const { return history_; }
  const wire::GroupFile& file() const { return history_.newest(); }
  // Clients and admins of the newest file, and nodes of any. Null for a stranger.
  const Party* find(const IdentityKey& identity) const;
  std::string name_of(const IdentityKey& identity) const;
  const wire::Quota* quota_of(const ItemId& key) const;

 private:
  wire::History history_;
  std::map<IdentityKey, Party> parties_;
  std::map<std::optional<ItemId>, wire::Quota> key_quotas_;
};
using PolicyPtr = std::shared_ptr<const Policy>;

class Authority {
 public:
  // Throws if the node has joined no group.
  explicit Authority(Rows& rows);
  static std::optional<wire::History> stored_history(Rows& rows);
  static void store_files(Rows& rows, std::span<const wire::GroupFile> files);

  // From any thread.
  PolicyPtr policy() const;
  // From one thread. Stores those of `files` that are new, puts them in force and returns them.
  std::vector<wire::GroupFile> extend(std::span<const wire::GroupFile> files);

 private:
  Rows& rows_;
  mutable std::mutex mutex_;
  PolicyPtr policy_;
};

// Enough of a key's id or an identity to tell it from the others.
std::string short_hex(ByteView id);

}  // namespace qhsm::node
