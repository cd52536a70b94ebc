#include "threshold/client/tracked_record.hpp"

#include <algorithm>

#include "threshold/wire/key_messages.hpp"

namespace qhsm::client {

using namespace std::chrono_literals;

threshold::NodeId RecordVersion::number_of(const Link& node) const {
  return static_cast<threshold::NodeId>(std::ranges::find(nodes, &node) - nodes.begin()) + 1;
}

RecordVersionPtr TrackedRecord::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

// The lock is held throughout, so that threads that all hear of a version check it only once.
TrackedRecord::Age TrackedRecord::adopt(Client& client,
                                        const threshold::CertifiedRecord& certified) {
  const threshold::Record& record = certified.record;
  threshold::insist(record.id == id_, threshold::Check::unknown_item);
  const std::lock_guard lock(mutex_);
  if (current_) {
    if (certified.hash == current_->certified.hash) return Age::same;
    if (record.version <= current_->certified.record.version) return Age::older;
  }
  const threshold::MembershipPtr members = client.group().history()->find(record.group);
  threshold::insist(members != nullptr, threshold::Check::unknown_group);
  threshold::verify(certified, *members);
  threshold::insist(public_key_ ? record.key().public_key == *public_key_ : !record.is_key(),
                    threshold::Check::key_changed);
  auto version = std::make_shared<RecordVersion>(
      RecordVersion{.certified = certified, .members = members, .nodes = client.links(*members)});
  if (public_key_ && public_key_->type == KeyType::rsa) {
    version->rsa.emplace(record.key(), *members);
  }
  current_ = std::move(version);
  return Age::newer;
}

TrackedRecord::Age TrackedRecord::consider(Call& call, Link& from,
                                           const threshold::CertifiedRecord& certified) {
  try {
    return adopt(call.client(), certified);
  } catch (const threshold::Abort& abort) {
    // An honest node's group file may just not have arrived.
    const bool excused = abort.check() == threshold::Check::unknown_group;
    call.blame(from, excused ? Fault::refusing : Fault::suspect, abort.what());
    return Age::invalid;
  }
}

void TrackedRecord::restore(Client& client, const threshold::CertifiedRecord& certified) {
  if (client.group().history()->find(certified.record.group)) adopt(client, certified);
}

bool TrackedRecord::relocate(Call& call) {
  Client& client = call.client();
  client.group().reread();
  const RecordVersionPtr had = current();
  if (had && had->members->since == client.group().history()->membership()->since) return false;

  // A node that is still to be given the key must not hold up those that have it.
  const Duration limit = had ? std::max<Duration>(patience(), 250ms) : client.timeout();
  Call own(client, "find the key", call.at_most(limit));
  Call& search = had ? own : call;
  search.ask_each(client.newest_links(), wire::GetRecord{id_});
  search.ask_each(client.former_links(had ? had->members->generation : 1), wire::GetRecord{id_});
  while (current() == had) {
    const std::optional<Outcome> outcome = search.next();
    if (!outcome) break;
    if (const auto found = search.reply<threshold::CertifiedRecord>(*outcome)) {
      consider(search, *outcome->node, *found);
    }
  }
  search.exchange().forget();
  return current() != had;
}

Duration TrackedRecord::patience() const { return 4 * typical_.load() + 25ms; }

void TrackedRecord::took(Duration time) {
  // An operation that sat out an outage says little about the next one.
  const Duration typical = typical_;
  typical_ = typical + (std::min(time, 2 * patience()) - typical) / 8;
}

TrackedRecord& Epochs::of(const threshold::Membership& members) {
  const std::lock_guard lock(mutex_);
  const auto known = by_first_generation_.find(members.since);
  if (known != by_first_generation_.end()) return known->second;
  return by_first_generation_.try_emplace(members.since, members.committee()).first->second;
}

void persist(Call& call, TrackedRecord& key, Quorum needed,
             const std::function<bool(const RecordVersionPtr&)>& attempt) {
  const TimePoint start = Clock::now();
  for (;;) {
    const RecordVersionPtr version = key.current();
    if (version && attempt(version)) return key.took(Clock::now() - start);
    call.exchange().forget();
    if (call.expired()) call.fail();
    if (key.current() != version || key.relocate(call)) continue;

    const auto members = version ? version->members : call.client().group().history()->membership();
    if (call.final_refusals(call.client().links(*members)) > members->n() - needed(members->k)) {
      call.fail(CKR_FUNCTION_REJECTED);
    }
    call.pause();
  }
}

}  // namespace qhsm::client
