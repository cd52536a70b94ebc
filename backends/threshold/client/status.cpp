#include "threshold/client/status.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "threshold/client/call.hpp"

namespace qhsm::client {
namespace {

constexpr wire::Millis kToleratedSkew = 60'000;
// Refreshes may be this many epochs late, plus the time that one failed attempt takes.
constexpr wire::Millis kToleratedEpochs = 3;
constexpr wire::Millis kToleratedDelay = 30'000;

std::vector<std::string> problems_in(const wire::Status& status, const wire::GroupFile& file) {
  std::vector<std::string> problems = status.alarms;
  if (status.group != hash_of(file)) {
    problems.emplace_back("it has another generation of the group file");
  }
  if (!status.set_up) problems.emplace_back("it is not set up, which takes every node");
  if (status.keys_to_reshare > 0) {
    problems.push_back(
        fmt::format("{} keys wait for `qhsm group reshare`", status.keys_to_reshare));
  }
  const wire::Millis age = status.now - std::min(status.oldest_time, status.now);
  if (status.oldest_time != 0 &&
      age > kToleratedEpochs * 1000 * file.epoch_seconds + kToleratedDelay) {
    problems.push_back(fmt::format("its oldest share has not been refreshed for {} s", age / 1000));
  }
  const wire::Millis now = unix_time_ms();
  const wire::Millis skew = std::max(now, status.now) - std::min(now, status.now);
  if (skew > kToleratedSkew) {
    problems.push_back(fmt::format("its clock differs from this one by {} s", skew / 1000));
  }
  return problems;
}

// Each is asked twice, so that the time leaves out the handshake.
std::vector<NodeStatus> ask_nodes(Client& client, const Links& links) {
  std::vector<NodeStatus> nodes(links.size());
  std::map<Link*, TimePoint> asked_again;
  Call call(client, "get the status");
  call.ask_each(links, wire::GetStatus{});
  while (const std::optional<Outcome> outcome = call.next()) {
    std::optional<wire::Status> status = call.reply<wire::Status>(*outcome);
    if (!status) continue;
    const auto [asked, is_first] = asked_again.emplace(outcome->node, Clock::now());
    if (is_first) call.follow_up(*outcome, wire::GetStatus{});
    const auto index = std::ranges::find(links, outcome->node) - links.begin();
    nodes[static_cast<std::size_t>(index)] = {std::move(status), Clock::now() - asked->second};
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i].status) nodes[i].problems = {call.trouble_of(*links[i])};
  }
  return nodes;
}

}  // namespace

unsigned GroupStatus::serving() const {
  return static_cast<unsigned>(std::ranges::count_if(
      nodes, [](const NodeStatus& node) { return node.status && node.status->set_up; }));
}

std::vector<Margin> GroupStatus::margins() const {
  const threshold::Membership members{.k = file.k, .nodes = file.node_identities()};
  const auto margin = [&](std::string_view operation, unsigned needed) {
    const auto left = [&](unsigned of) { return static_cast<int>(of) - static_cast<int>(needed); };
    return Margin{operation, left(members.n()), left(serving())};
  };
  return {margin("rsa", file.k),
          members.can_do_ecdsa() ? margin("ecdsa", 2 * file.k - 1) : Margin{"ecdsa"},
          margin("ed25519", file.k), margin("ecdh", file.k), margin("new keys", members.n())};
}

GroupStatus examine(Client& client) {
  HistoryPtr history;
  GroupStatus group;
  Links links;
  do {
    history = client.group().history();
    links = client.links(*history->membership());
    group = {.file = history->newest(), .nodes = ask_nodes(client, links)};
  } while (client.group().generation() != history->generation());

  for (std::size_t i = 0; i < links.size(); ++i) {
    NodeStatus& node = group.nodes[i];
    if (node.status) node.problems = problems_in(*node.status, group.file);
    for (const std::string& problem : node.problems) {
      group.problems.push_back(fmt::format("{}: {}", links[i]->name(), problem));
    }
    if (!node.status) continue;
    for (const wire::Suspect& suspect : node.status->suspects) {
      // One that has been replaced is no longer a worry.
      const auto number = history->membership()->number_of(suspect.node);
      if (!number) continue;
      group.suspects.push_back(
          fmt::format("node {} is suspected by node {}: {}", *number, i + 1, suspect.why));
    }
  }
  group.problems.insert(group.problems.end(), group.suspects.begin(), group.suspects.end());
  return group;
}

void await_set_up(Client& client, Duration limit) {
  for (Call call(client, "find every node serving", limit);; call.pause()) {
    const Links nodes = client.newest_links();
    call.ask_each(nodes, wire::GetStatus{});
    const auto answers = call.replies<wire::GetStatus>();
    if (answers.size() < nodes.size()) continue;
    if (std::ranges::all_of(answers, [](const auto& each) { return each.reply.set_up; })) return;
    call.note("the nodes are not set up; check that they reach each other");
  }
}

}  // namespace qhsm::client
