#pragma once

#include "threshold/protocol/member.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::node {

// How a node holds its keys: as shares or whole. For the keeper thread only.
class Custody {
 public:
  virtual ~Custody() = default;

  // Durable on return.
  virtual void erase(std::span<const wire::ItemId> ids) = 0;
  // Its owner has given up making a key. Returns whether there was anything to erase.
  virtual bool withdraw(const wire::ItemId& /*id*/, const wire::IdentityKey& /*owner*/) {
    return false;
  }
  // A new group file is in force.
  virtual void follow_group() {}

  // A refresh, reshare or restore that has been checked. Unless this throws, `done` is called once,
  // later, with the cause if it failed.
  using Done = std::function<void(const std::optional<std::string>& failure)>;
  virtual void carry_out(const wire::Order& order, Done done) = 0;
  virtual threshold::Backup backup() = 0;
  virtual void load_backup(const wire::Order& order, ByteView part) = 0;

  // Fills in what it knows.
  virtual void report(wire::Status& status) = 0;
};

}  // namespace qhsm::node
