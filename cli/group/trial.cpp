// A group on this machine, to try things with.
#include <fmt/core.h>

#include "framework/output.hpp"
#include "group/commands.hpp"
#include "group/trial_group.hpp"
#include "group/values.hpp"

namespace qhsm::cli {
namespace {

TrialShape shape_in(const Arguments& given) {
  const unsigned k = given.has("--threshold") ? threshold_in(given) : 2;
  // Twice the threshold rides out one failure for every type of key.
  unsigned n = k == 1 ? 1 : std::min(2 * k, threshold::kMaxNodes);
  if (given.has("--nodes")) {
    n = static_cast<unsigned>(given.number("--nodes", 1, threshold::kMaxNodes));
  }
  const unsigned least = std::min(2U, n);
  if (given.has("--threshold") && (k < least || k > n)) {
    throw UsageError(fmt::format("--threshold must be from {} to {}", least, n));
  }
  return {n, std::min(k, n), epoch_in(given), given.has("--unix")};
}

void local(const Arguments& given) {
  const TrialShape shape = shape_in(given);
  const std::filesystem::path folder = given.text("DIR");
  make_trial_group(folder, shape);
  const bool starts = !given.has("--no-start");
  if (starts) start_trial_group(folder);
  say(fmt::format("A {}-of-{} group {} in {}. To make a token on it:", shape.threshold, shape.nodes,
                  starts ? "is running" : "is ready to start", folder.string()));
  say(fmt::format("  qhsm token init LABEL --backend {} --group {} --admin-key {}",
                  shape.nodes == 1 ? "remote" : "threshold", (folder / "group.toml").string(),
                  (folder / "admin.key").string()));
}

void start(const Arguments& given) {
  start_trial_group(given.text("DIR"));
  say("All nodes are serving.");
}

void stop(const Arguments& given) {
  const unsigned count = stop_trial_group(given.text("DIR"));
  say(fmt::format("Stopped {} node{}.", count, count == 1 ? "" : "s"));
}

}  // namespace

Commands trial_commands() {
  const Parameter folder = argument("DIR", "The group's folder");
  return {
      {"group local",
       "Make and start a trial group on this machine",
       {folder,
        option("--nodes", "N",
               "How many nodes (default: twice K); 1 makes a node for remote tokens"),
        option("--threshold", "K", "How many shares make a key (default 2)"),
        option("--epoch", "SECONDS", "How often shares are refreshed").or_else("300"),
        flag("--unix", "Listen on Unix sockets in DIR instead of loopback ports"),
        flag("--no-start", "Only write the files")},
       local,
       "Returns once the group serves. Nodes on one machine protect a key no better than one node\n"
       "does: for real use, see 'qhsm group init'."},
      {"group start", "Start those nodes of a trial group that are not running", {folder}, start},
      {"group stop", "Stop the nodes of a trial group", {folder}, stop},
  };
}

}  // namespace qhsm::cli
