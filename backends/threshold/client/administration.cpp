#include "threshold/client/administration.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "threshold/client/files.hpp"
#include "threshold/client/key_list.hpp"
#include "threshold/client/status.hpp"

namespace qhsm::client {
namespace {

constexpr std::size_t kLeastPrefix = 8;

// The membership before the newest committee's; null if there has been only one.
unsigned count_members(const auto& replies, const threshold::Membership& members) {
  return static_cast<unsigned>(std::ranges::count_if(replies, [&](const auto& each) {
    return members.number_of(each.outcome.node->identity()).has_value();
  }));
}

}  // namespace

Administration::Administration(const std::string& path, Duration timeout)
    : client_(observe(std::make_shared<KnownGroup>(read_history(path), path), timeout)) {}

Administration::Statuses Administration::reachable(Call& call, const Links& nodes,
                                                   const threshold::Membership& needed) {
  call.ask_each(nodes, wire::GetStatus{});
  Statuses found = call.replies<wire::GetStatus>(
      Clock::now() + client_.timeout(),
      [&](const Statuses& so_far) { return count_members(so_far, needed) >= needed.k; });
  const auto place = [&](const auto& each) { return std::ranges::find(nodes, each.outcome.node); };
  std::ranges::sort(found, {}, place);
  return found;
}

void Administration::catch_up() {
  for (std::uint64_t had = 0; had != history()->generation();) {
    had = history()->generation();
    Call call(client_, "fetch the group file");
    reachable(call, client_.newest_links());
  }
  try {
    client_.group().write_back();
  } catch (const std::runtime_error& error) {
    log(Severity::warning, error.what());  // Whoever only reads the file may still go on.
  }
}

// A node takes one file for each generation. So when two admins race, and both start with the same
// node, one of them is refused before any node has its file. A refusal counts only if the node
// shows the rival file, or one cheater could veto its own replacement.
std::size_t Administration::offer(Call& call, const Links& nodes,
                                  const std::vector<wire::GroupFile>& files) {
  std::size_t takers = 0;
  const auto collect = [&] {
    call.extend(2 * client_.timeout());
    takers += call.replies<wire::OfferGroupFiles>(Clock::now() + client_.timeout()).size();
  };
  for (const auto& [outcome, status] : reachable(call, nodes)) {
    if (takers == 0) wire::History(*history()).extend(files);  // Throws if there is a rival.
    const std::uint64_t has = wire::open_envelope(outcome.message.expose()).generation;
    const auto from = static_cast<long>(std::min<std::uint64_t>(has, files.size() - 1));
    call.follow_up(outcome, wire::OfferGroupFiles{{files.begin() + from, files.end()}});
    if (takers == 0) collect();
  }
  collect();
  return takers;
}

void Administration::publish(const Proposal& proposal) {
  const HistoryPtr before = history();
  wire::History after = *before;
  const bool is_new = after.extend(proposal.files());
  if (proposal.order()) {
    wire::check_order(*proposal.order(), after.newest());
    wire::check_order_time(*proposal.order(), unix_time_ms());
  }
  if (!proposal.has_new_file()) return;
  // In a restore, the nodes of the generation before are gone.
  const bool restores = proposal.order() && proposal.order()->action == wire::Action::restore;
  Call call(client_, "deliver the group file to enough nodes", 2 * client_.timeout());
  if (is_new && !restores) {
    const threshold::Membership& members = *before->membership();
    // One node's word is not enough, except where only one other is left to replace it.
    const unsigned needed = std::max(1U, std::min(members.k, members.n() - 1));
    if (offer(call, client_.links(members), proposal.files()) < needed) call.fail();
  }
  client_.group().extend(proposal.files());
  client_.group().write_back();
  if (proposal.adds_nodes()) offer(call, client_.newest_links(), proposal.files());
}

void Administration::order_one(Link& node, const wire::Order& order) {
  Call call(client_, name_of(order.action));
  const Outcome reached = call.reach(node);
  call.extend(kOrderTime);
  call.insist(reached, wire::SubmitOrder{order});
}

// Of k nodes one is honest, and passes the order on to those that are down.
void Administration::order_all(const wire::Order& order) {
  Call call(client_, name_of(order.action), 3 * client_.timeout());
  const Statuses up = reachable(call, client_.newest_links());
  const unsigned k = history()->membership()->k;
  if (up.size() < k) call.fail();
  for (const auto& each : up) call.follow_up(each.outcome, wire::SubmitOrder{order});
  if (call.replies<wire::SubmitOrder>().size() < k) call.fail();
}

void Administration::reshare(const wire::Order& order) {
  const threshold::MembershipPtr old_members = history()->previous_committee();
  require(old_members != nullptr, CKR_ARGUMENTS_BAD, "the nodes and the threshold never changed");
  await_set_up(client_, 6 * client_.timeout());
  Links holders = client_.newest_links();
  for (Link* node : client_.former_links()) holders.push_back(node);
  Call delivery(client_, "deliver the group file");
  offer(delivery, holders, history()->files_after(0));

  std::map<Link*, unsigned> tries;
  std::string last_failure;
  for (;;) {
    Call call(client_, "reshare");
    Links waiting;
    Statuses statuses = reachable(call, holders, *old_members);
    // A node without the new group file sees nothing to move.
    std::erase_if(statuses, [&](const auto& each) {
      return each.reply.group != history()->membership()->hash;
    });
    for (const auto& [outcome, status] : statuses) {
      if (status.keys_to_reshare > 0) waiting.push_back(outcome.node);
    }
    // Fewer could all be cheaters, who say that nothing is left.
    if (count_members(statuses, *old_members) < old_members->k) {
      call.note(
          fmt::format("it takes {} of the old nodes; if they are lost, use `qhsm group restore`",
                      old_members->k));
      call.fail();
    }
    if (waiting.empty()) return;

    Link* next = *std::ranges::min_element(waiting, {}, [&](Link* node) { return tries[node]; });
    if (++tries[next] > 2) {
      throw Error(CKR_DEVICE_ERROR, fmt::format("{} still holds keys of the old nodes. {}",
                                                next->name(), last_failure));
    }
    try {
      order_one(*next, order);
    } catch (const Error& error) {
      last_failure = error.what();
    }
  }
}

// Always through the same node, which remembers the order and so refuses a replay.
void Administration::refresh(const wire::Order& order) {
  Call call(client_, "refresh, which takes every node");
  const Links nodes = client_.newest_links();
  call.ask_each(nodes, wire::GetStatus{});
  if (call.replies<wire::GetStatus>().size() < nodes.size()) call.fail();
  order_one(*nodes.front(), order);
}

void Administration::restore(const wire::Order& order) {
  await_set_up(client_, 6 * client_.timeout());
  // A node with whole keys has stored them when its backup was loaded.
  if (!order.stand_ins.empty()) order_one(client_.link(order.stand_ins.front().new_node), order);
}

void Administration::carry_out(const wire::Order& order) {
  if (order.action == wire::Action::refresh) return refresh(order);
  if (order.action == wire::Action::reshare) return reshare(order);
  if (order.action == wire::Action::restore) return restore(order);
  order_all(order);
}

// A key that any node calls live comes first as such, so that no cheater can invite its purge.
std::vector<wire::KeyInfo> Administration::all_listings() {
  Call call(client_, "list the keys", 6 * client_.timeout());
  std::vector<wire::KeyInfo> all = list_keys(call, false);
  std::ranges::sort(all, {}, [](const wire::KeyInfo& key) { return std::tie(key.id, key.state); });
  return all;
}

std::vector<wire::KeyInfo> Administration::keys() {
  std::vector<wire::KeyInfo> all = all_listings();
  const auto repeats = std::ranges::unique(all, {}, &wire::KeyInfo::id);
  all.erase(repeats.begin(), repeats.end());
  return all;
}

wire::KeyInfo Administration::find_key(std::string_view prefix) {
  const std::optional<Bytes> start = from_hex(prefix);
  if (!start || prefix.size() < kLeastPrefix) {
    throw Error(CKR_ARGUMENTS_BAD,
                fmt::format("'{}' is not a key's id: give an even number of its first hex digits, "
                            "at least 8, as `qhsm group keys` shows them",
                            prefix));
  }
  if (!listed_) listed_ = all_listings();
  const wire::KeyInfo* found = nullptr;
  for (const wire::KeyInfo& key : *listed_) {
    if (!text_of(key.id).starts_with(text_of(*start))) continue;
    if (found == nullptr) found = &key;
    if (key.id != found->id) {
      throw Error(CKR_ARGUMENTS_BAD, fmt::format("more than one key's id starts with {}", prefix));
    }
    require(key.owner == found->owner && key.public_key == found->public_key, CKR_DEVICE_ERROR,
            "the nodes disagree about this key, so one of them cheats");
  }
  if (found == nullptr) {
    throw Error(CKR_ARGUMENTS_BAD, fmt::format("no key's id starts with {}", prefix));
  }
  return {found->id, found->owner, found->uses, found->state, found->public_key};
}

wire::IdentityKey Administration::find_client(const std::string& name) const {
  const HistoryPtr all = history();
  for (std::uint64_t generation = all->generation(); generation > 0; --generation) {
    for (const wire::Client& each : all->at(generation).clients) {
      if (each.name == name || from_hex(name) == to_bytes(each.key)) return each.key;
    }
  }
  throw Error(CKR_ARGUMENTS_BAD, "there is no client " + name);
}

std::string Administration::name_of_client(const wire::IdentityKey& key) const {
  const HistoryPtr all = history();
  for (std::uint64_t generation = all->generation(); generation > 0; --generation) {
    if (const wire::Client* found = all->at(generation).find_client(key)) return found->name;
  }
  return to_hex(key);
}

}  // namespace qhsm::client
