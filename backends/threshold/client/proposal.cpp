#include "threshold/client/proposal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "threshold/client/changes.hpp"
#include "threshold/client/files.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::client {
namespace {

constexpr std::string_view kOrderLine = "#| ";
constexpr std::string_view kOrderOnly = "# The order below is for the group as it is.";

unsigned short_of(unsigned quorum, unsigned count) { return quorum - std::min(quorum, count); }

}  // namespace

Proposal Proposal::read(const std::string& path) {
  const std::string text = read_text(path);
  Proposal proposal;
  proposal.has_new_file_ = true;
  std::string order;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kOrderLine)) order += line.substr(kOrderLine.size()) + '\n';
    if (line.starts_with(kOrderOnly)) proposal.has_new_file_ = false;
  }
  return naming(path, [&] {
    proposal.files_ = wire::parse_group(text);
    if (!order.empty()) proposal.order_ = wire::parse_order(order);
    // What a signer is shown rests on the earlier generations, so they must be genuine.
    const std::size_t settled = proposal.files_.size() - (proposal.has_new_file_ ? 1 : 0);
    if (settled > 0) {
      const wire::History earlier(std::span(proposal.files_).first(settled));
      require(
          !proposal.has_new_file_ || proposal.files_.back().previous == earlier.membership()->hash,
          CKR_DATA_INVALID, "the new generation does not follow the one before it");
    }
    require(!proposal.order_ || proposal.order_->group == hash_of(proposal.files_.back()),
            CKR_DATA_INVALID, "the order is for another generation, or the file has been edited");
    return std::move(proposal);
  });
}

std::string Proposal::format() const {
  std::string text = wire::format_group(files_);
  if (!order_) return text;
  text += has_new_file_ ? "\n" : fmt::format("\n{}\n", kOrderOnly);
  std::istringstream lines(wire::format_order(*order_));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) text += fmt::format("{}{}\n", kOrderLine, line);
  }
  return text;
}

wire::GroupFile& Proposal::new_generation() {
  if (!std::exchange(has_new_file_, true)) {
    files_.push_back(wire::successor_of(files_.back(), unix_time_ms()));
  }
  return files_.back();
}

wire::Order& Proposal::add_order(wire::Action action, wire::Millis life) {
  return order_.emplace(wire::draft_order(action, files_.back(), unix_time_ms(), life));
}

const wire::GroupFile& Proposal::authority() const {
  return files_[files_.size() - (has_new_file_ && files_.size() > 1 ? 2 : 1)];
}

bool Proposal::adds_nodes() const {
  const std::vector<wire::IdentityKey> known = authority().node_identities();
  return std::ranges::any_of(files_.back().nodes, [&](const wire::NodeEntry& node) {
    return std::ranges::find(known, node.identity) == known.end();
  });
}

void Proposal::sign(const wire::Identity& admin) {
  wire::check_group_file(files_.back());
  const bool signs_file = has_new_file_ && authority().find_admin(admin.key()) != nullptr;
  const bool signs_order = order_ && files_.back().find_admin(admin.key()) != nullptr;
  if (!signs_file && !signs_order) {
    throw Error(CKR_DATA_INVALID, fmt::format("{} is not the key of an admin of {}",
                                              to_hex(admin.key()), authority().name));
  }
  if (signs_file) wire::endorse(files_.back(), admin);
  if (signs_order) wire::endorse(*order_, admin);
}

unsigned Proposal::missing_signatures() const {
  const wire::GroupFile& last = files_.back();
  return std::max(
      has_new_file_ ? short_of(authority().quorum, count_endorsements(last, authority())) : 0,
      order_ ? short_of(last.quorum, count_endorsements(*order_, last)) : 0);
}

std::vector<std::string> Proposal::summary() const {
  const wire::GroupFile& last = files_.back();
  std::vector<std::string> lines{fmt::format("group {} with pin {}: generation {}, with hash {}",
                                             last.name, short_hash_of(files_.front()),
                                             last.generation, short_hash_of(last))};
  if (has_new_file_) {
    std::ranges::move(differences(files_.size() > 1 ? &authority() : nullptr, last),
                      std::back_inserter(lines));
  }
  if (!order_) return lines;
  const wire::Millis now = unix_time_ms();
  lines.push_back(fmt::format("order: {}, in force for {} more minutes", name_of(order_->action),
                              (std::max(order_->expires, now) - now) / 60'000));
  for (const wire::ItemId& id : order_->keys) lines.push_back("  key " + to_hex(id));
  for (const wire::StandIn& each : order_->stand_ins) {
    lines.push_back(
        fmt::format("  the backup of {} goes to {}", to_hex(each.old_node), to_hex(each.new_node)));
  }
  return lines;
}

}  // namespace qhsm::client
