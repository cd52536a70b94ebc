// The newest certified version of a key's record or an epoch record that this process has seen.
#pragma once

#include "threshold/client/call.hpp"
#include "threshold/protocol/rsa.hpp"

namespace qhsm::client {

struct RecordVersion {
  threshold::CertifiedRecord certified;
  threshold::MembershipPtr members;
  Links nodes;  // Node i is nodes[i - 1].
  std::optional<threshold::RsaCombiner> rsa;

  Link& node(threshold::NodeId number) const { return *nodes[number - 1]; }
  threshold::NodeId number_of(const Link& node) const;
};
using RecordVersionPtr = std::shared_ptr<const RecordVersion>;

// Any number of threads may use one.
class TrackedRecord {
 public:
  // A key's versions must all have `public_key`.
  explicit TrackedRecord(const wire::ItemId& id, std::optional<PublicKey> public_key = {})
      : id_(id), public_key_(std::move(public_key)) {}

  const wire::ItemId& id() const { return id_; }
  // Null until one has been seen.
  RecordVersionPtr current() const;

  enum class Age : std::uint8_t { older, same, newer, invalid };
  // Compares a record that `from` sent with the current one, and adopts it if it is newer and its
  // certificate holds. The sender of an invalid one is blamed.
  Age consider(Call& call, Link& from, const threshold::CertifiedRecord& certified);
  // The same for one that the token has stored. It is ignored if its group file is unknown.
  void restore(Client& client, const threshold::CertifiedRecord& certified);

  // Asks the nodes of later memberships for the record, if there are any, since all the nodes of
  // the current version may be gone. Returns whether there is a newer version now.
  bool relocate(Call& call);

  // How long to wait for an answer before turning to another node.
  Duration patience() const;
  void took(Duration time);

 private:
  Age adopt(Client& client, const threshold::CertifiedRecord& certified);

  const wire::ItemId id_;
  const std::optional<PublicKey> public_key_;
  mutable std::mutex mutex_;
  RecordVersionPtr current_;
  std::atomic<Duration> typical_{std::chrono::milliseconds(50)};
};

// The epoch record of each committee that has been met. Any number of threads may use one.
class Epochs {
 public:
  TrackedRecord& of(const threshold::Membership& members);

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, TrackedRecord> by_first_generation_;
};

// How many nodes an operation takes, given the threshold.
using Quorum = unsigned (*)(unsigned k);
inline unsigned just_k(unsigned k) { return k; }

// Runs `attempt` on the current version until it returns true, following the key from version to
// version. It fails the call at the deadline, or once refusals leave no quorum.
void persist(Call& call, TrackedRecord& key, Quorum needed,
             const std::function<bool(const RecordVersionPtr&)>& attempt);

}  // namespace qhsm::client
