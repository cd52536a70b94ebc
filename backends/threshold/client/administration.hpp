// Delivers to a group's nodes what its admins have signed, and keeps their group file up to date.
#pragma once

#include "threshold/client/call.hpp"
#include "threshold/client/proposal.hpp"
#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/key_messages.hpp"

namespace qhsm::client {

// For a ceremony over very many keys. Nodes give up by themselves when it makes no progress.
inline constexpr std::chrono::hours kOrderTime{6};

class Administration {
 public:
  explicit Administration(const std::string& path, Duration timeout = kDefaultTimeout);

  Client& client() { return client_; }
  HistoryPtr history() const { return client_.group().history(); }

  // Takes any newer generations from the nodes that answer, and saves them if it may.
  void catch_up();

  // Puts the proposal's group file in force, unless it is already, and saves it.
  void publish(const Proposal& proposal);
  // For a published order other than a backup. Returns when it is done.
  void carry_out(const wire::Order& order);

  // Each key once, by rising id.
  std::vector<wire::KeyInfo> keys();
  // By a unique start of its id, in hex.
  wire::KeyInfo find_key(std::string_view prefix);
  // By its name in the newest generation that has it, or by its key in hex.
  wire::IdentityKey find_client(const std::string& name) const;
  std::string name_of_client(const wire::IdentityKey& key) const;

 private:
  using Statuses = std::vector<Replied<wire::GetStatus>>;
  // In the order of `nodes`. It waits little for the rest once k of `needed` have answered.
  Statuses reachable(Call& call, const Links& nodes, const threshold::Membership& needed);
  Statuses reachable(Call& call, const Links& nodes) {
    return reachable(call, nodes, *history()->membership());
  }
  // Returns how many of the nodes took the files.
  std::size_t offer(Call& call, const Links& nodes, const std::vector<wire::GroupFile>& files);
  std::vector<wire::KeyInfo> all_listings();
  void order_one(Link& node, const wire::Order& order);
  void order_all(const wire::Order& order);
  void refresh(const wire::Order& order);
  void reshare(const wire::Order& order);
  void restore(const wire::Order& order);

  Client client_;
  std::optional<std::vector<wire::KeyInfo>> listed_;
};

}  // namespace qhsm::client
