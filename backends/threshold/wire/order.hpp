// What admins tell nodes to do. Granting and revoking are not orders but new group files.
#pragma once

#include "threshold/wire/group_file.hpp"

namespace qhsm::wire {

enum class Action : std::uint8_t {
  refresh,   // To one node, which answers when it is done.
  reshare,   // To one old node at a time, until no key is left under an old membership.
  restore,   // With LoadBackup to each stand-in, then to one of them.
  purge,     // To every node. One that is down learns of it from the others.
  unretire,  // The same.
  backup,    // To every node. It allows GetBackup on that connection.
  last = backup,
};
std::string_view name_of(Action action);

inline constexpr std::size_t kMaxOrderKeys = 256;
inline constexpr Millis kMaxOrderLife = Millis{31} * 86'400'000;

// In a restore, the new node that is given the backup of an old one.
struct StandIn {
  IdentityKey old_node{};
  IdentityKey new_node{};

  static auto fields(auto& m) { return std::tie(m.old_node, m.new_node); }
};

struct Order {
  Action action = Action::refresh;
  Digest group{};  // The hash of the newest group file, whose admins sign.
  std::vector<IdentityKey> nodes;
  Millis issued = 0;
  Millis expires = 0;
  std::array<std::uint8_t, 16> nonce{};
  std::vector<ItemId> keys;        // For purge and unretire.
  std::vector<StandIn> stand_ins;  // For restore: k of them, or none with whole keys.
  std::vector<Endorsement> signatures;

  static auto fields(auto& m) { return std::tuple_cat(signed_fields(m), std::tie(m.signatures)); }
  static auto signed_fields(auto& m) {
    return std::tie(m.action, m.group, m.nodes, m.issued, m.expires, m.nonce, m.keys, m.stand_ins);
  }
};

Order draft_order(Action action, const GroupFile& group, Millis now, Millis life);
void endorse(Order& order, const Identity& admin);
unsigned count_endorsements(const Order& order, const GroupFile& group);

// Without the signatures, so that adding or dropping one does not make a replay look new.
Digest hash_of(const Order& order);

// Both throw CKR_DATA_INVALID, naming the cause. The first requires that the order is well formed,
// names `group` and its nodes, and has its quorum; the second, that it is in force.
void check_order(const Order& order, const GroupFile& group);
void check_order_time(const Order& order, Millis now);

}  // namespace qhsm::wire
