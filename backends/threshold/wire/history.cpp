#include "threshold/wire/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"

namespace qhsm::wire {
namespace {

void expect(bool holds, const GroupFile& file, std::string_view why) {
  if (holds) return;
  throw Error(CKR_DATA_INVALID,
              fmt::format("generation {} of the group file {}", file.generation, why));
}

}  // namespace

History::History(std::span<const GroupFile> files) {
  require(!files.empty(), CKR_DATA_INVALID, "there is no group file");
  for (const GroupFile& file : files) append(file);
}

bool History::extend(std::span<const GroupFile> files) {
  History longer = *this;
  for (const GroupFile& file : files) {
    expect(file.id == newest().id, file, "belongs to another group");
    if (file.generation == 0 || file.generation > longer.generation()) {
      longer.append(file);
    } else {
      expect(hash_of(file) == longer.memberships_[file.generation - 1]->hash, file,
             "differs from the one that has been accepted");
    }
  }
  const bool grew = longer.generation() > generation();
  *this = std::move(longer);
  return grew;
}

void History::append(const GroupFile& file) {
  check_group_file(file);
  const bool first = files_.empty();
  const GroupFile& authority = first ? file : newest();
  expect(file.generation == generation() + 1, file,
         fmt::format("came where generation {} was due", generation() + 1));
  expect(file.id == authority.id && file.previous == (first ? Digest{} : membership()->hash), file,
         "does not name the one before it");
  const unsigned signers = count_endorsements(file, authority);
  expect(signers >= authority.quorum, file,
         fmt::format("has {} valid signatures of admins and needs {}; any edit voids them", signers,
                     authority.quorum));
  expect(file.holds_whole_keys() == authority.holds_whole_keys(), file,
         "cannot change between one node and several");

  threshold::Membership members{.hash = hash_of(file),
                                .generation = file.generation,
                                .since = file.generation,
                                .k = file.k,
                                .nodes = file.node_identities()};
  if (!first && members.k == membership()->k && members.nodes == membership()->nodes) {
    members.since = membership()->since;
  }
  memberships_.push_back(std::make_shared<const threshold::Membership>(std::move(members)));
  files_.push_back(std::make_shared<const GroupFile>(file));
}

std::vector<GroupFile> History::files_after(std::uint64_t generation) const {
  std::vector<GroupFile> files;
  for (std::uint64_t i = generation; i < files_.size(); ++i) files.push_back(*files_[i]);
  return files;
}

threshold::MembershipPtr History::find(const Digest& hash) const {
  for (const auto& members : memberships_ | std::views::reverse) {
    if (members->hash == hash) return members;
  }
  return nullptr;
}

const NodeEntry* History::find_node(const IdentityKey& identity) const {
  for (const auto& file : files_ | std::views::reverse) {
    const auto found = std::ranges::find(file->nodes, identity, &NodeEntry::identity);
    if (found != file->nodes.end()) return &*found;
  }
  return nullptr;
}

}  // namespace qhsm::wire
