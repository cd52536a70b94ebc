// Edits to a draft of the next generation, in an operator's terms. They throw CKR_ARGUMENTS_BAD.
#pragma once

#include <set>

#include "threshold/wire/group_file.hpp"

namespace qhsm::client {

struct Grant {
  std::string name;
  std::optional<wire::IdentityKey> key;  // Needed for a new client.
  std::vector<wire::IdentityKey> owners;
  std::vector<wire::ItemId> keys;
  std::optional<bool> may_create;
  std::optional<std::optional<wire::Quota>> quota;  // An empty inner value lifts it.
};

// Adds the client, or adds to what it has.
void grant(wire::GroupFile& file, const Grant& granted);
// Takes these owners and keys from the client; if there are none, removes the client.
void revoke(wire::GroupFile& file, const Grant& revoked);

// `leaving` are indexes. New nodes take those places first, so that the others keep their numbers.
void change_nodes(wire::GroupFile& file, std::set<std::size_t> leaving,
                  std::vector<wire::NodeEntry> joining);

// With no `key`, for each key that has none of its own. With no `quota`, it is lifted.
void set_key_quota(wire::GroupFile& file, const std::optional<wire::ItemId>& key,
                   const std::optional<wire::Quota>& quota);

// To compare by eye with a copy that is known to be right. The first generation's is the pin.
std::string short_hash_of(const wire::GroupFile& file);

// A line for everything that `after` adds to or drops from `before`, which may be null.
std::vector<std::string> differences(const wire::GroupFile* before, const wire::GroupFile& after);

}  // namespace qhsm::client
