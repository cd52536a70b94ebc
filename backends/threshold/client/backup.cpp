#include "threshold/client/backup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "threshold/client/call.hpp"
#include "threshold/client/changes.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;
using Parts = std::vector<Replied<wire::GetBackup>>;

constexpr int kSnapshotTries = 8;
constexpr std::uint32_t kMaxParts = 1024;

// Each step has its own time, so that a silent node does not use up the others'.
template <class Request>
std::vector<Replied<Request>> step(Call& call) {
  const Duration time = 6 * call.client().timeout();
  call.extend(2 * time);
  return call.replies<Request>(Clock::now() + time);
}

// Anyone can make a group that names the real nodes in a restore order. But the shares come with
// their records, which name the group files that they were made under.
void require_own_group(ByteView part, const wire::History& history) try {
  CborReader in(part);
  in.array();
  in.text();
  in.uint();
  in.bytes();
  threshold::verify(threshold::read_certified_records(in),
                    [&](const wire::Digest& group) { return history.find(group); });
} catch (const threshold::Abort&) {
  fail(CKR_DATA_INVALID, "the backup is not of the group in this file, or is newer than the file");
}

// The first parts of the largest set of snapshots that fit together.
Parts take_snapshots(Call& call, const std::vector<Replied<wire::SubmitOrder>>& willing) {
  for (int tries = 1;; ++tries, call.pause()) {
    for (const auto& each : willing) call.follow_up(each.outcome, wire::GetBackup{0});
    Parts parts = step<wire::GetBackup>(call);
    std::map<wire::Digest, std::size_t> votes;
    for (const auto& each : parts) ++votes[each.reply.contents];
    if (votes.size() <= 1) return parts;
    if (tries < kSnapshotTries) continue;
    const wire::Digest best =
        std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
    std::erase_if(parts, [&](const auto& each) { return each.reply.contents != best; });
    call.note("the nodes do not hold the same versions of the same keys");
    return parts;
  }
}

}  // namespace

std::vector<wire::BackupFile> take_backups(Client& client, const wire::Order& order) {
  const HistoryPtr history = client.group().history();
  const wire::GroupFile& file = history->newest();
  Links nodes;
  for (const wire::NodeEntry& node : file.nodes) {
    if (node.custodian) nodes.push_back(&client.link(node.identity));
  }
  require(nodes.size() >= file.k, CKR_ARGUMENTS_BAD,
          "too few nodes have a custodian; name them with `qhsm group amend --custodian`");

  Call call(client, "back up");
  call.ask_each(nodes, wire::GetStatus{});
  const auto up = call.replies<wire::GetStatus>();
  for (const auto& each : up) call.follow_up(each.outcome, wire::SubmitOrder{order});
  const auto willing = step<wire::SubmitOrder>(call);
  Parts firsts = take_snapshots(call, willing);
  if (firsts.size() < file.k) call.fail();

  std::vector<wire::BackupFile> backups;
  for (auto& [outcome, first] : firsts) {
    wire::BackupFile backup{outcome.node->identity(), first.contents, unix_time_ms(), first.keys};
    backup.parts.push_back(std::move(first.sealed));
    for (std::uint32_t part = 1; part < std::min(first.parts, kMaxParts); ++part) {
      call.follow_up(outcome, wire::GetBackup{part});
      Parts next = step<wire::GetBackup>(call);
      if (next.empty()) break;
      backup.parts.push_back(std::move(next[0].reply.sealed));
    }
    if (backup.parts.size() == first.parts) backups.push_back(std::move(backup));
  }
  if (backups.size() < file.k) call.fail();
  return backups;
}

std::vector<wire::StandIn> choose_stand_ins(const wire::History& before,
                                            const wire::GroupFile& after,
                                            std::span<const wire::BackupFile> backups) {
  if (after.holds_whole_keys()) return {};
  std::set<wire::IdentityKey> sources;
  for (const wire::BackupFile& backup : backups) {
    require(backup.contents == backups[0].contents, CKR_DATA_INVALID,
            "these backups were not taken together, so their shares do not fit");
    sources.insert(backup.node);
  }
  // A backup may be older than the last reshare.
  for (std::uint64_t generation = before.generation(); generation > 0; --generation) {
    const threshold::Membership& members = *before.memberships()[generation - 1];
    const auto is_member = [&](const auto& node) { return members.number_of(node).has_value(); };
    if (sources.size() != members.k || !std::ranges::all_of(sources, is_member)) continue;
    if (after.nodes.size() < members.k) {
      throw Error(
          CKR_ARGUMENTS_BAD,
          fmt::format("no machine may hold two backups, so it takes {} new nodes", members.k));
    }
    std::vector<wire::StandIn> stand_ins;
    stand_ins.reserve(sources.size());
    for (const auto& node : sources) {
      stand_ins.push_back({node, after.nodes[stand_ins.size()].identity});
    }
    return stand_ins;
  }
  throw Error(CKR_ARGUMENTS_BAD,
              fmt::format("give the backups of as many different nodes of this group as its "
                          "threshold was when they were taken; it is {} now",
                          before.newest().k));
}

std::string load_backup(const Proposal& restore, const wire::BackupFile& backup,
                        const SecretBytes& custodian_key, ByteView pin) {
  require(restore.order() && restore.order()->action == wire::Action::restore, CKR_DATA_INVALID,
          "this is not a file that `qhsm group restore` wrote");
  const wire::Order& order = *restore.order();
  Client client = observe(std::make_shared<KnownGroup>(wire::History(restore.files())));
  const wire::GroupFile& file = restore.files().back();
  require(!pin.empty() || !file.holds_whole_keys(), CKR_ARGUMENTS_BAD,
          "a backup of whole keys needs --pin, with the group's pin from your own notes");
  require(pin.empty() || to_hex(pin) == short_hash_of(restore.files().front()), CKR_DATA_INVALID,
          "this file is not of the group with that pin");
  wire::check_order(order, file);
  wire::check_order_time(order, unix_time_ms());
  const auto stand_in = std::ranges::find(order.stand_ins, backup.node, &wire::StandIn::old_node);
  require(file.holds_whole_keys() || stand_in != order.stand_ins.end(), CKR_DATA_INVALID,
          "the order does not name this backup's node");

  Link& node = client.link(file.holds_whole_keys() ? file.nodes[0].identity : stand_in->new_node);
  Call call(client, "load the backup");
  const Outcome reached = call.reach(node);
  for (const Bytes& part : backup.parts) {
    call.extend(10min);
    SecretBytes opened = wire::open_as_custodian(custodian_key.expose(), part);
    if (!file.holds_whole_keys()) require_own_group(opened.expose(), *client.group().history());
    call.insist(reached, wire::LoadBackup{order, std::move(opened)});
  }
  return node.name();
}

}  // namespace qhsm::client
