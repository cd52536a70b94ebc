#include "threshold/protocol/attempt.hpp"

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/failure.hpp"

namespace qhsm::threshold {
namespace {

constexpr Steady kTimeout = 10'000;  // Without progress.
constexpr Steady kFirstRepeat = 250;
constexpr Steady kLongestRepeat = 1000;

std::vector<Digest> hashes_of(const std::vector<CertifiedRecord>& records) {
  std::vector<Digest> hashes;
  hashes.reserve(records.size());
  for (const CertifiedRecord& record : records) hashes.push_back(record.hash);
  return hashes;
}

}  // namespace

Attempt::Attempt(std::unique_ptr<Round> round, Bytes proposal, const MemberSettings& settings,
                 Ledger& ledger, Driver& driver, Steady now)
    : round_(std::move(round)),
      proposal_(std::move(proposal)),
      settings_(settings),
      ledger_(ledger),
      driver_(driver),
      peers_(occasion().members->nodes) {
  for (const Dealer& dealer : round_->dealers()) {
    if (!contains(peers_, dealer.holder)) peers_.push_back(dealer.holder);
  }
  std::erase(peers_, settings.identity);
  progressed(now);
}

bool Attempt::changes(const ItemId& id) const { return contains(items(), id); }

bool Attempt::is_over() const {
  return std::ranges::all_of(items(), [&](const ItemId& id) {
    const LedgerItem* item = ledger_.find(id);
    if (item == nullptr) return occasion().self == 0 || (has_signed() && forgotten_.contains(id));
    return item->current_version() >= occasion().proposal.version;
  });
}

std::optional<IdentityKey> Attempt::awaited() const {
  if (occasion().self == 0) return std::nullopt;  // A dealer alone cannot tell who holds things up.
  for (const IdentityKey& peer : peers_) {
    const std::optional<NodeId> dealer = round_->dealer_number(peer);
    if (has_signed() ? occasion().members->number_of(peer) && !votes_.contains(peer)
                     : dealer && !round_->has_heard(*dealer)) {
      return peer;
    }
  }
  return std::nullopt;
}

void Attempt::progressed(Steady now) {
  deadline_ = now + kTimeout;
  repeat_interval_ = kFirstRepeat;
  repeat_at_ = now + repeat_interval_;
}

std::optional<Digest> Attempt::required_epoch() const {
  const Ceremony kind = occasion().proposal.kind;
  if (kind != Ceremony::refresh && kind != Ceremony::generate) return std::nullopt;
  const HoldingPtr epoch = ledger_.current(occasion().members->committee());
  insist(epoch != nullptr, Check::not_set_up);
  return epoch->hash;
}

void Attempt::send_dealing(const IdentityKey& to) {
  const auto dealing = dealings_.find(to);
  if (dealing != dealings_.end()) driver_.send(to, dealing->second.open(), required_epoch());
}

void Attempt::deal() {
  const std::optional<NodeId> number = round_->dealer_number(settings_.identity);
  if (!number) return;
  const Proposal& proposal = occasion().proposal;
  std::vector<Bytes> notes;
  for (const ItemId& id : items()) {
    if (proposal.kind == Ceremony::reshare) notes.push_back(driver_.note(id));
    if (proposal.kind == Ceremony::restore) notes.push_back(ledger_.backed_up.at(id).note);
  }
  // A signature that is never published is a secret that only this node can make (RFC 8937).
  Signature secret = driver_.sign(labelled("qhsm dealer secret", 1).bytes(occasion().hash).view());
  std::vector<std::vector<Dealing>> by_member =
      round_->deal(*number, notes, secret, settings_.random);
  wipe(secret);

  const Membership& members = *occasion().members;
  for (const NodeId member : all_nodes(members.n())) {
    if (member == occasion().self) continue;
    const SecretBytes message =
        encode(DealMessage{occasion().hash, std::move(by_member[member - 1])});
    dealings_.try_emplace(members.identity(member), message.expose());
    send_dealing(members.identity(member));
  }
  if (occasion().self == 0) return;
  try {
    round_->take(*number, by_member[occasion().self - 1]);
  } catch (const Abort& abort) {
    throw PeerFault(abort.check(), settings_.identity);
  }
}

void Attempt::take_import(ByteView share) {
  const Dealing dealing{occasion().proposal.key->commitments, SecretBytes(share)};
  round_->take(0, {&dealing, 1});
}

void Attempt::take(const IdentityKey& from, const std::optional<Digest>& epoch,
                   const DealMessage& message, Steady now) {
  const std::optional<NodeId> dealer = round_->dealer_number(from);
  if (!dealer || occasion().self == 0) throw PeerFault(Check::not_a_party, from);
  // Ignored, not blamed: an honest dealer's proof is out of date for a moment after each switch.
  const std::optional<Digest> required = required_epoch();
  if ((required && epoch != required) || round_->has_heard(*dealer)) return;
  try {
    round_->take(*dealer, message.dealings);
  } catch (const Abort& abort) {
    throw PeerFault(abort.check(), from);
  }
  progressed(now);
}

void Attempt::take(const IdentityKey& from, const VoteMessage& message, Steady now) {
  if (!occasion().members->number_of(from)) throw PeerFault(Check::not_a_party, from);
  if (votes_.try_emplace(from, message).second) progressed(now);
  dealings_.erase(from);
}

void Attempt::store_and_sign(Steady now) {
  std::vector<CertifiedRecord> records;
  std::vector<HoldingPtr> kept;
  for (HoldingPtr& holding : round_->finish()) {
    records.push_back(*holding);
    if (forgotten_.contains(holding->record.id)) continue;
    if (occasion().proposal.moves()) {
      driver_.adopt(holding->record.id, round_->notes_on(records.size() - 1));
    }
    kept.push_back(std::move(holding));
  }
  ledger_.hold(kept, occasion().proposal.creates(), now);

  signed_ = std::move(records);
  const Bytes text = vote_text(hashes_of(signed_));
  const VoteMessage vote{occasion().hash, sha512(text), driver_.sign(text)};
  votes_[settings_.identity] = vote;
  checked_votes_.insert(settings_.identity);
  for (const IdentityKey& peer : peers_) send_plain(driver_, peer, vote);
}

std::vector<CertifiedRecord> Attempt::advance(Steady now) {
  if (occasion().self == 0 || !round_->complete()) return {};
  if (!has_signed()) store_and_sign(now);

  Certificate certificate{hashes_of(signed_)};
  const Bytes text = vote_text(certificate.records);
  for (const auto& [voter, vote] : votes_) {
    if (!checked_votes_.insert(voter).second) continue;
    // Any dealer can cause this, by showing different commitments to different nodes.
    insist(vote.list == sha512(text), Check::other_records);
    if (!signed_by(voter, text, vote.signature)) throw PeerFault(Check::vote, voter);
  }
  if (votes_.size() < occasion().members->n()) return {};

  for (const IdentityKey& member : occasion().members->nodes) {
    certificate.signatures.push_back(votes_.at(member).signature);
  }
  std::vector<CertifiedRecord> records = signed_;
  const auto shared = std::make_shared<const Certificate>(std::move(certificate));
  for (CertifiedRecord& record : records) record.certificate = shared;
  return records;
}

void Attempt::repeat_if_due(Steady now) {
  if (now < repeat_at_) return;
  repeat_interval_ = std::min(2 * repeat_interval_, kLongestRepeat);
  repeat_at_ = now + repeat_interval_;

  // A peer that has finished no longer knows the proposal, but can hand over the certificate.
  AskMessage ask;
  if (has_signed() || occasion().self == 0) {
    for (const ItemId& id : items()) {
      const LedgerItem* item = ledger_.find(id);
      if (item != nullptr) ask.held.emplace_back(id, item->current_version());
    }
  }
  for (const IdentityKey& peer : peers_) {
    if (!votes_.contains(peer)) {
      if (!proposal_.empty()) send_plain(driver_, peer, ProposeMessage{proposal_});
      send_dealing(peer);
    }
    if (has_signed()) send_plain(driver_, peer, votes_.at(settings_.identity));
    if (!ask.held.empty()) send_plain(driver_, peer, ask);
  }
}

}  // namespace qhsm::threshold
