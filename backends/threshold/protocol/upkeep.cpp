#include "threshold/protocol/upkeep.hpp"

#include <set>

namespace qhsm::threshold {
namespace {

// By then the peers have been asked for the certificate many times.
constexpr Steady kUnfinishedGrace = 60'000;

std::vector<ItemId> long_unfinished(const Ledger& ledger, Steady now) {
  std::vector<ItemId> ids;
  for (const auto& [id, owner] : ledger.unfinished()) {
    if (now - ledger.find(id)->born >= kUnfinishedGrace) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::vector<std::pair<IdentityKey, AskMessage>> open_questions(const Ledger& ledger) {
  std::map<IdentityKey, std::vector<AskMessage>> by_node;
  for (const auto& [id, item] : ledger.items()) {
    std::set<IdentityKey> nodes;
    const auto ask = [&](const Membership& members) {
      nodes.insert(members.nodes.begin(), members.nodes.end());
    };
    for (const HoldingPtr& holding : item.uncertified) ask(*holding->members);
    if (item.any() != nullptr && item.any()->record.is_key() && ledger.is_superseded(*item.any())) {
      ask(*ledger.newest());
    }
    nodes.erase(ledger.identity());
    for (const IdentityKey& node : nodes) {
      std::vector<AskMessage>& messages = by_node[node];
      if (messages.empty() || messages.back().held.size() == kMaxAsked) messages.emplace_back();
      messages.back().held.emplace_back(id, item.current_version());
    }
  }
  std::vector<std::pair<IdentityKey, AskMessage>> questions;
  for (auto& [node, messages] : by_node) {
    for (AskMessage& message : messages) questions.emplace_back(node, std::move(message));
  }
  return questions;
}

RecordsMessage answer(const Ledger& ledger, const AskMessage& question) {
  RecordsMessage message;
  for (const auto& [id, version] : question.held) {
    const HoldingPtr current = ledger.current(id);
    if (current && current->record.version > version) message.records.push_back(*current);
  }
  return message;
}

std::vector<ItemId> spent_epochs(const Ledger& ledger) {
  std::set<std::uint64_t> in_use;
  std::vector<const Holding*> epochs;
  for (const auto& [id, item] : ledger.items()) {
    const Holding* held = item.any();
    if (held == nullptr || !ledger.is_superseded(*held)) continue;
    if (!held->record.is_key()) {
      epochs.push_back(held);
    } else if (item.current) {
      in_use.insert(held->members->since);
    }
  }
  std::vector<ItemId> spent;
  for (const Holding* epoch : epochs) {
    if (!in_use.contains(epoch->members->since)) spent.push_back(epoch->record.id);
  }
  return spent;
}

std::vector<ItemId> repeated_imports(const Ledger& ledger, Steady now) {
  const auto name = [](const KeyRecord& key) {
    return text_of(key.public_key.type == KeyType::rsa ? key.public_key.modulus
                                                       : key.public_key.value);
  };
  std::multimap<std::string_view, const Record*> failed;
  for (const ItemId& id : long_unfinished(ledger, now)) {
    const Record& record = ledger.find(id)->any()->record;
    failed.emplace(name(record.key()), &record);
  }
  std::vector<ItemId> repeated;
  if (failed.empty()) return repeated;
  for (const auto& [id, item] : ledger.items()) {
    if (!item.current || !item.current->record.is_key()) continue;
    const Record& live = item.current->record;
    for (auto [each, end] = failed.equal_range(name(live.key())); each != end; ++each) {
      const Record& old = *each->second;
      if (old.version < live.version && old.key().owner == live.key().owner &&
          old.key().public_key == live.key().public_key) {
        repeated.push_back(old.id);
      }
    }
  }
  return repeated;
}

MemberStatus status_of(const Ledger& ledger, Steady now) {
  MemberStatus status{.set_up = ledger.epoch() != nullptr,
                      .unfinished = long_unfinished(ledger, now)};
  for (const auto& [id, item] : ledger.items()) {
    status.uncertified += item.uncertified.size();
    status.rolled_back = status.rolled_back || item.lost;
    if (item.alarmed()) status.alarms.push_back(id);
    if (!item.current) continue;
    const Record& record = item.current->record;
    const bool superseded = ledger.is_superseded(*item.current);
    if (record.is_key()) {
      ++status.keys;
      if (superseded) ++status.keys_to_reshare;
    }
    if (record.is_key() || !superseded) {
      status.oldest = std::min(status.oldest.value_or(record.version), record.version);
    }
  }
  return status;
}

}  // namespace qhsm::threshold
