// How a group is doing, from what its nodes say.
#pragma once

#include "threshold/client/client.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::client {

struct NodeStatus {
  std::optional<wire::Status> status;  // Empty if it did not answer.
  Duration round_trip{};
  std::vector<std::string> problems;
};

// How many nodes may be down while an operation still works; negative if too many already are.
struct Margin {
  std::string_view operation;
  std::optional<int> by_design;  // Empty if the shape cannot do it.
  std::optional<int> now;
};

struct GroupStatus {
  wire::GroupFile file;
  std::vector<NodeStatus> nodes;      // In the order of the file.
  std::vector<std::string> suspects;  // As other nodes report them.
  std::vector<std::string> problems;  // Of all nodes, and the suspects. Empty if it is healthy.

  unsigned serving() const;
  std::vector<Margin> margins() const;
};

// Waits for silent nodes until the client's timeout.
GroupStatus examine(Client& client);

// Returns once every node of the newest membership serves, or else throws.
void await_set_up(Client& client, Duration limit);

}  // namespace qhsm::client
