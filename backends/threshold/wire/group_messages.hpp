// Running a group. Anyone whom a node admits may send these, unless it says otherwise.
#pragma once

#include "threshold/wire/message.hpp"
#include "threshold/wire/order.hpp"

namespace qhsm::wire {

struct Suspect {
  IdentityKey node{};
  std::string why;
  Millis last_seen = 0;

  static auto fields(auto& m) { return std::tie(m.node, m.why, m.last_seen); }
};

struct Status {
  std::string software;  // Its version.
  std::string backend;   // What guards its store, and holds whole keys: "hedged" or "tpm".
  Digest group{};        // The hash of its newest group file.
  Millis now = 0;
  Millis started = 0;
  bool set_up = false;     // It has the epoch record of the newest membership, or holds whole keys.
  Millis epoch_time = 0;   // When that record was made; 0 if there is none.
  Millis oldest_time = 0;  // The same for the oldest version that it serves.
  std::uint64_t keys = 0;  // Includes those of the next two.
  std::uint64_t retired_keys = 0;
  std::uint64_t keys_to_reshare = 0;
  std::vector<std::string> alarms;
  // Nodes that failed a check of a ceremony in the last hour. Staying silent is not counted.
  std::vector<Suspect> suspects;

  static auto fields(auto& m) {
    return std::tie(m.software, m.backend, m.group, m.now, m.started, m.set_up, m.epoch_time,
                    m.oldest_time, m.keys, m.retired_keys, m.keys_to_reshare, m.alarms, m.suspects);
  }
};

// Never waits for a ceremony, so its round trip is the network's. The figures follow a change
// within 0.2 s plus 1 s for each 10,000 keys, and are up to date when an order has been answered.
struct GetStatus {
  static constexpr Kind kKind = Kind::get_status;
  using Reply = Status;
  static auto fields(auto&) { return std::tie(); }
};

// The reply may stop short of the generation in its envelope: then ask again.
struct GetGroupFiles {
  static constexpr Kind kKind = Kind::get_group_files;
  using Reply = std::vector<GroupFile>;
  std::uint64_t after = 0;

  static auto fields(auto& m) { return std::tie(m.after); }
};

// Durable and in force when it is answered. Nodes also pass files on to each other.
struct OfferGroupFiles {
  static constexpr Kind kKind = Kind::offer_group_files;
  using Reply = Done;
  std::vector<GroupFile> files;

  static auto fields(auto& m) { return std::tie(m.files); }
};

// Answered when the order has been carried out. One that failed may be sent again; one that
// succeeded is refused from then on.
struct SubmitOrder {
  static constexpr Kind kKind = Kind::submit_order;
  using Reply = Done;
  Order order;

  static auto fields(auto& m) { return std::tie(m.order); }
};

struct BackupPart {
  Digest contents{};
  std::uint64_t keys = 0;
  std::uint32_t parts = 0;  // At least 1.
  Bytes sealed;

  static auto fields(auto& m) { return std::tie(m.contents, m.keys, m.parts, m.sealed); }
};

// After a backup order on the same connection. Part 0 takes a new snapshot and holds refreshes off
// for a few seconds, so if the nodes' contents differ, start again from there.
struct GetBackup {
  static constexpr Kind kKind = Kind::get_backup;
  using Reply = BackupPart;
  std::uint32_t part = 0;

  static auto fields(auto& m) { return std::tie(m.part); }
};

// A part that its custodian has opened, for the stand-in that the restore order names. A node that
// holds whole keys stores them at once.
struct LoadBackup {
  static constexpr Kind kKind = Kind::load_backup;
  using Reply = Done;
  Order order;
  SecretBytes part;

  static auto fields(auto& m) { return std::tie(m.order, m.part); }
};

struct AuditEntry {
  std::uint64_t number = 0;
  std::array<std::uint8_t, 32> hash{};  // Covers this entry and all before it.
  Millis time = 0;
  std::string actor;
  std::string action;
  std::string detail;

  static auto fields(auto& m) {
    return std::tie(m.number, m.hash, m.time, m.actor, m.action, m.detail);
  }
};

struct AuditPage {
  std::vector<AuditEntry> entries;  // Oldest first. Ask again if they stop short of `last`.
  std::uint64_t first = 0;          // The oldest that is kept.
  std::uint64_t last = 0;
  std::array<std::uint8_t, 32> last_hash{};
  std::vector<std::string> problems;  // Empty if the whole chain verifies.

  static auto fields(auto& m) {
    return std::tie(m.entries, m.first, m.last, m.last_hash, m.problems);
  }
};

// Only for a connection made with an admin's key.
struct ReadAudit {
  static constexpr Kind kKind = Kind::read_audit;
  using Reply = AuditPage;
  std::uint64_t from = 0;

  static auto fields(auto& m) { return std::tie(m.from); }
};

}  // namespace qhsm::wire
