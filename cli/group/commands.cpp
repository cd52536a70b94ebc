#include "group/commands.hpp"

namespace qhsm::cli {

Commands group_commands() {
  Commands all{{.path = "group", .summary = "Run a group of nodes that hold keys"}};
  for (const auto part : {trial_commands, founding_commands, inspection_commands, access_commands,
                          order_commands, signing_commands}) {
    for (Command& command : part()) all.push_back(std::move(command));
  }
  all.push_back(plan_command());
  return all;
}

}  // namespace qhsm::cli
