#pragma once

#include "threshold/wire/group_file.hpp"

namespace qhsm::wire {

// Every generation of a group from the first, each signed by a quorum of the admins before it.
// Copies share their files. The functions that take files throw CKR_DATA_INVALID, naming the cause.
class History {
 public:
  // Trusts the first file to be the right one: this is the pin.
  explicit History(std::span<const GroupFile> files);

  // Takes the next generations, all or none, and returns whether there were any. It skips a file
  // that it already has, and refuses another file for the same generation. It ignores expiry.
  bool extend(std::span<const GroupFile> files);

  const GroupFile& newest() const { return *files_.back(); }
  std::uint64_t generation() const { return files_.size(); }
  // `generation` is from 1 to generation().
  const GroupFile& at(std::uint64_t generation) const { return *files_.at(generation - 1); }
  std::vector<GroupFile> files_after(std::uint64_t generation) const;

  // Oldest first.
  const std::vector<threshold::MembershipPtr>& memberships() const { return memberships_; }
  const threshold::MembershipPtr& membership() const { return memberships_.back(); }
  // The nodes and threshold before their latest change. Null if they never changed.
  threshold::MembershipPtr previous_committee() const {
    return membership()->since > 1 ? memberships_[membership()->since - 2] : nullptr;
  }
  // Null if no generation has this hash.
  threshold::MembershipPtr find(const Digest& hash) const;
  // From the newest file that lists the node; null if none does.
  const NodeEntry* find_node(const IdentityKey& identity) const;

 private:
  void append(const GroupFile& file);

  std::vector<std::shared_ptr<const GroupFile>> files_;
  std::vector<threshold::MembershipPtr> memberships_;
};

}  // namespace qhsm::wire
