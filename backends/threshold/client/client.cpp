#include "threshold/client/client.hpp"

#include <algorithm>

namespace qhsm::client {

Client::Client(std::shared_ptr<KnownGroup> group, wire::Identity identity, Duration timeout,
               Faults faults)
    : group_(std::move(group)),
      identity_(std::make_shared<const wire::Identity>(std::move(identity))),
      timeout_(timeout),
      faults_(faults),
      // Processes that sign only once must not all start with the same nodes.
      turn_(static_cast<unsigned>(unix_time_ms())) {}

Link& Client::link_locked(const wire::IdentityKey& node) {
  if (placed_ < group_->generation()) {
    if (!tls_) tls_.emplace(identity_);
    const HistoryPtr history = group_->history();
    for (; placed_ < history->generation(); ++placed_) {
      unsigned number = 0;
      for (const wire::NodeEntry& entry : history->at(placed_ + 1).nodes) {
        links_.try_emplace(entry.identity, *tls_, entry.identity, faults_)
            .first->second.place(++number, entry.address);
      }
    }
  }
  return links_.at(node);
}

Link& Client::link(const wire::IdentityKey& node) {
  const std::lock_guard lock(mutex_);
  return link_locked(node);
}

Links Client::links(const threshold::Membership& members) {
  Links found;
  found.reserve(members.n());
  const std::lock_guard lock(mutex_);
  for (const wire::IdentityKey& node : members.nodes) found.push_back(&link_locked(node));
  return found;
}

Links Client::former_links(std::uint64_t generation) {
  const HistoryPtr history = group_->history();
  Links found;
  for (const threshold::MembershipPtr& members : history->memberships()) {
    if (members->generation < generation) continue;
    for (Link* node : links(*members)) {
      if (history->membership()->number_of(node->identity())) continue;
      if (std::ranges::find(found, node) == found.end()) found.push_back(node);
    }
  }
  return found;
}

threshold::NodeSet Client::by_preference(const Links& nodes) {
  const TimePoint now = Clock::now();
  threshold::NodeSet healthy;
  std::vector<std::pair<TimePoint, threshold::NodeId>> avoided;
  for (threshold::NodeId number = 1; number <= nodes.size(); ++number) {
    const TimePoint until = nodes[number - 1]->avoided_until();
    if (until <= now) {
      healthy.push_back(number);
    } else {
      avoided.emplace_back(until, number);
    }
  }
  if (!healthy.empty()) {
    std::ranges::rotate(healthy, healthy.begin() + static_cast<long>(turn_++ % healthy.size()));
  }
  std::ranges::sort(avoided);
  for (const auto& each : avoided) healthy.push_back(each.second);
  return healthy;
}

Client observe(std::shared_ptr<KnownGroup> group, Duration timeout) {
  wire::Identity observer = wire::observer_of(group->history()->newest());
  return {std::move(group), std::move(observer), timeout, Faults::unlogged};
}

}  // namespace qhsm::client
