#include "threshold/protocol/backlog.hpp"

namespace qhsm::threshold {
namespace {

// A batch is cut short when it reaches this many exponentiations the size of RSA-2048's, so that a
// node is never deaf to its peers for long.
constexpr double kBatchWork = 160;

// A node commits to k-1 coefficients and checks n dealt values.
double work_of(const Record& record, const Membership& members) {
  if (!record.is_key()) return 0;
  const KeyRecord& key = record.key();
  const auto length = static_cast<double>(key.public_key.modulus.size()) / 256;
  const double each = length > 0 ? length * length * key.share_bits() / 2300 : 0.25;
  return each * (members.k - 1 + members.n());
}

}  // namespace

Backlog::Backlog(const Ledger& ledger, Ceremony kind, const Filter& wanted)
    : ledger_(ledger), kind_(kind) {
  const auto consider = [&](const HoldingPtr& parent) {
    // Each committee makes its own epoch record, so those never move.
    if (!parent || (kind != Ceremony::refresh && !parent->record.is_key())) return;
    const Entry entry{parent->record.id, parent->record.version};
    if (!is_done(entry) && wanted(entry.id)) entries_.push_back(entry);
  };
  if (kind == Ceremony::restore) {
    for (const auto& [id, share] : ledger.backed_up) consider(share.holding);
  } else {
    for (const auto& [id, item] : ledger.items()) consider(item.current);
  }
  // The epoch record goes last, since its switch interrupts the connections that dealings need.
  entries_.sort([epoch = ledger.newest()->committee()](const Entry& a, const Entry& b) {
    return std::pair(a.id == epoch, a.listed) < std::pair(b.id == epoch, b.listed);
  });
}

bool Backlog::is_done(const Entry& entry) const {
  const HoldingPtr parent = ledger_.parent_for(kind_, entry.id);
  if (!parent) return true;
  if (kind_ == Ceremony::restore) return false;
  if (kind_ == Ceremony::reshare) return !ledger_.is_superseded(*parent);
  return parent->record.version > entry.listed || ledger_.is_superseded(*parent);
}

std::vector<HoldingPtr> Backlog::parents() const {
  std::vector<HoldingPtr> parents;
  parents.reserve(entries_.size());
  for (const Entry& entry : entries_) parents.push_back(ledger_.parent_for(kind_, entry.id));
  return parents;
}

bool Backlog::drop_done() {
  const std::size_t before = size();
  while (!entries_.empty() && is_done(entries_.front())) entries_.pop_front();
  return size() < before;
}

std::vector<CertifiedRecord> Backlog::next_batch(std::size_t most, const Filter& wanted) {
  std::vector<CertifiedRecord> batch;
  std::optional<std::uint64_t> committee;
  double work = 0;
  auto entry = entries_.begin();
  while (entry != entries_.end() && batch.size() < most && work < kBatchWork) {
    if (is_done(*entry)) {
      entry = entries_.erase(entry);
      continue;
    }
    const HoldingPtr parent = ledger_.parent_for(kind_, (entry++)->id);
    if (!wanted(parent->record.id) || (committee && committee != parent->members->since)) continue;
    committee = parent->members->since;
    work += work_of(parent->record, *ledger_.newest());
    batch.push_back(*parent);
  }
  return batch;
}

}  // namespace qhsm::threshold
