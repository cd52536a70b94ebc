#include "threshold/client/fixed_set.hpp"

#include <algorithm>
#include <bitset>
#include <random>

#include "crypto/hedge.hpp"
#include "threshold/protocol/ecdsa.hpp"
#include "threshold/protocol/frost.hpp"
#include "threshold/wire/group_messages.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::client {
namespace {

using threshold::NodeId;
using threshold::NodeSet;
using Age = TrackedRecord::Age;
using Mask = std::bitset<threshold::kMaxNodes + 1>;

Mask mask_of(const NodeSet& nodes) {
  Mask mask;
  for (const NodeId node : nodes) mask.set(node);
  return mask;
}

struct Contribution {
  Outcome outcome;
  SecretBytes value;
};
using Contributions = std::map<NodeId, Contribution>;

// The search for a set of signers that works, on one version of a key.
class Signers {
 public:
  // `epoch` is null unless the protocol uses it.
  Signers(Call& call, TrackedRecord& key, const RecordVersionPtr& version, TrackedRecord* epoch,
          unsigned size)
      : call_(call),
        key_(key),
        version_(version),
        epoch_(epoch),
        size_(size),
        patience_(key.patience()) {}

  // Picks a set that has not failed. False if there is none, or the key has a newer version.
  bool choose() {
    call_.exchange().forget();
    if (call_.expired() || key_.current() != version_) return false;
    NodeSet candidates = call_.client().by_preference(version_->nodes);
    std::erase_if(candidates, [&](NodeId node) { return excluded_[node]; });
    if (candidates.size() < size_) return false;
    epoch_version_ = epoch_ != nullptr ? epoch_->current() : nullptr;
    for (int tries = 0; tries < 64; ++tries) {
      set_.assign(candidates.begin(), candidates.begin() + size_);
      std::ranges::sort(set_);
      if (std::ranges::find(failed_, mask_of(set_)) == failed_.end()) return true;
      std::shuffle(candidates.begin(), candidates.end(), shuffler_);
    }
    return false;
  }

  const NodeSet& set() const { return set_; }
  // Zeros if none is known yet: the nodes then refuse, and send theirs.
  wire::Digest epoch_hash() const {
    return epoch_version_ ? epoch_version_->certified.hash : wire::Digest{};
  }

  template <class Request>
  std::optional<Contributions> ask_all(const Request& request) {
    for (const NodeId node : set_) call_.ask(version_->node(node), request);
    return collect();
  }

  // The shares of all signers, or nothing as soon as one of them cannot be had.
  std::optional<Contributions> collect() {
    Contributions got;
    Mask alive;
    const TimePoint start = Clock::now();
    bool probed = false;
    for (TimePoint check_at = start + patience_; got.size() < size_;) {
      std::optional<Outcome> outcome = call_.next(check_at);
      if (!outcome) {
        if (call_.expired() || (probed && gives_up(alive, Clock::now() - start))) return {};
        // In ECDSA one silent signer silences them all, so only a probe shows which it is.
        if (!std::exchange(probed, true)) {
          for (Link* node : version_->nodes) call_.exchange().ask(*node, wire::GetStatus{});
        }
        check_at = Clock::now() + std::min(patience_, call_.client().timeout() / 8);
        continue;
      }
      const NodeId node = version_->number_of(*outcome->node);
      if (outcome->asked == wire::Kind::get_status) {
        alive[node] = !outcome->message.empty();
        continue;
      }
      std::optional<SecretBytes> value = value_of(node, *outcome);
      if (!value) return {};
      got.emplace(node, Contribution{std::move(*outcome), std::move(*value)});
    }
    return got;
  }

  void exclude(NodeId node, Fault fault, std::string why) {
    excluded_.set(node);
    call_.blame(version_->node(node), fault, std::move(why));
  }

  // The set failed, and nothing shows whose fault that was.
  void reject_set(Fault fault) {
    failed_.push_back(mask_of(set_));
    fault_ = std::max(fault_, fault);
  }

  // Blames the nodes that were in every set that failed, and are not in this one.
  void succeeded() {
    Mask culprits = failed_.empty() ? Mask() : ~mask_of(set_);
    for (const Mask& failed : failed_) culprits &= failed;
    for (NodeId node = 1; node <= version_->nodes.size(); ++node) {
      if (culprits[node]) version_->node(node).blame(fault_, "signing worked only without it");
    }
    for (const NodeId node : set_) version_->node(node).credit();
  }

 private:
  // After a probe: whether to drop this set for another, or for other nodes that now have the key.
  bool gives_up(const Mask& alive, Duration waited) {
    const Mask silent = mask_of(set_) & ~alive;
    if (silent.any() && (alive & ~excluded_).count() >= size_) {
      for (const NodeId node : set_) {
        if (silent[node]) exclude(node, Fault::slow, "other nodes answered before it");
      }
      return true;
    }
    // They all answer the client, but may not reach each other.
    const bool has_spare = (alive & ~excluded_).count() > size_;
    const Duration limit = call_.client().timeout() / 3;
    if (silent.none() && waited > (has_spare ? std::min(8 * patience_, limit) : limit)) {
      reject_set(Fault::slow);
      patience_ *= 2;
      return true;
    }
    return key_.relocate(call_);
  }

  std::optional<SecretBytes> value_of(NodeId node, const Outcome& outcome) {
    if (outcome.refused_as(wire::Reason::stale)) {
      reconcile(node, outcome.refusal->records);
      return std::nullopt;
    }
    if (outcome.refused_as(wire::Reason::failed) && epoch_ != nullptr) {
      reject_set(Fault::suspect);
      return std::nullopt;
    }
    std::optional<wire::Share> share = call_.reply<wire::Share>(outcome);
    if (!share) {
      excluded_.set(node);
      call_.blame_if_amiss(outcome);
      return std::nullopt;
    }
    if (share->record != version_->certified.hash ||
        (epoch_ != nullptr && share->epoch != epoch_hash())) {
      reconcile(node, share->other ? std::span(&*share->other, 1)
                                   : std::span<threshold::CertifiedRecord>());
      return std::nullopt;
    }
    return std::move(share->value);
  }

  // Learns from a node that is ahead, or hands the newer certificates to one that is behind.
  void reconcile(NodeId node, std::span<const threshold::CertifiedRecord> records) {
    Link& link = version_->node(node);
    wire::OfferRecords offer;
    for (const threshold::CertifiedRecord& theirs : records.first(std::min(records.size(), 2UL))) {
      TrackedRecord& tracked = theirs.record.is_key() || epoch_ == nullptr ? key_ : *epoch_;
      // After a reshare the node sends the epoch record of the key's new committee.
      if (&tracked == epoch_ && theirs.record.id != epoch_->id()) continue;
      if (tracked.consider(call_, link, theirs) == Age::older) {
        offer.records.push_back(tracked.current()->certified);
      }
    }
    if (offer.records.empty()) {
      if (key_.current() != version_) return;
      if (epoch_ != nullptr && epoch_->current() != epoch_version_) return;
      return exclude(node, Fault::refusing, "it names records that it does not show");
    }
    if (++offers_[node] > 2) return exclude(node, Fault::refusing, "it serves an old version");
    call_.exchange().forget();
    call_.ask(link, offer);
    // A node that cannot be done without is worth a longer wait.
    const bool has_spare = version_->nodes.size() - excluded_.count() > size_;
    if (call_.replies<wire::OfferRecords>(has_spare ? Clock::now() + patience_ : call_.deadline())
            .empty()) {
      excluded_.set(node);
    }
  }

  Call& call_;
  TrackedRecord& key_;
  const RecordVersionPtr& version_;
  TrackedRecord* epoch_;
  RecordVersionPtr epoch_version_;
  unsigned size_;
  Duration patience_;
  NodeSet set_;
  Mask excluded_;
  std::vector<Mask> failed_;
  Fault fault_ = Fault::none;
  std::array<unsigned, threshold::kMaxNodes + 1> offers_{};
  std::minstd_rand shuffler_{static_cast<unsigned>(unix_time_ms())};  // Nothing secret.
};

template <class Value>
std::map<NodeId, Value> fixed_size_values(const Contributions& contributions) {
  std::map<NodeId, Value> values;
  for (const auto& [node, each] : contributions) {
    threshold::insist(each.value.size() == Value().size(), threshold::Check::malformed, node);
    std::ranges::copy(each.value.expose(), values[node].begin());
  }
  return values;
}

// Throws Abort, naming a signer that cheats.
std::optional<threshold::Signature> run_frost(Call& call, Signers& signers,
                                              const RecordVersion& version, ByteView message) {
  const threshold::CertifiedRecord& key = version.certified;
  const std::optional<Contributions> first =
      signers.ask_all(wire::FrostCommit{key.record.id, key.hash, signers.set(), to_bytes(message)});
  if (!first) return std::nullopt;
  const auto commitments = fixed_size_values<threshold::FrostCommitment>(*first);

  wire::FrostSign request;
  for (const auto& [node, commitment] : commitments) {
    request.commitments.push_back({node, commitment});
  }
  for (const auto& [node, each] : *first) {
    request.round_one = each.outcome.tag;
    call.follow_up(each.outcome, request);
  }
  const threshold::FrostCoordinator coordinator(key.record.key(), commitments, message);
  const std::optional<Contributions> second = signers.collect();
  if (!second) return std::nullopt;
  return coordinator.aggregate(fixed_size_values<threshold::FrostShare>(*second));
}

}  // namespace

Bytes sign_ecdsa(Client& client, TrackedRecord& key, Epochs& epochs, ByteView digest) {
  Call call(client, "sign");
  std::optional<Bytes> signature;
  const auto needed = [](unsigned k) { return 2 * k - 1; };
  persist(call, key, needed, [&](const RecordVersionPtr& version) {
    const PublicKey& public_key = version->certified.record.key().public_key;
    Signers signers(call, key, version, &epochs.of(*version->members), needed(version->members->k));
    threshold::EcdsaRequest request{.h = threshold::ecdsa_scalar(public_key.curve, digest)};
    while (signers.choose()) {
      request.signers = signers.set();
      random_bytes("ecdsa request id", request.id);
      const std::optional<Contributions> got =
          signers.ask_all(wire::EcdsaShare{key.id(), version->certified.hash, signers.epoch_hash(),
                                           request.signers, request.id, request.h});
      if (!got) continue;
      std::map<NodeId, Bytes> replies;
      for (const auto& [node, each] : *got) replies[node] = to_bytes(each.value.expose());
      signature = threshold::open_ecdsa(public_key, request, replies);
      if (signature) break;
      signers.reject_set(Fault::suspect);
      call.note("the signers' shares gave a wrong signature");
    }
    if (signature) signers.succeeded();
    return signature.has_value();
  });
  return std::move(*signature);
}

threshold::Signature sign_ed25519(Client& client, TrackedRecord& key, ByteView message) {
  Call call(client, "sign");
  std::optional<threshold::Signature> signature;
  persist(call, key, just_k, [&](const RecordVersionPtr& version) {
    Signers signers(call, key, version, nullptr, version->members->k);
    while (!signature && signers.choose()) {
      try {
        signature = run_frost(call, signers, *version, message);
      } catch (const threshold::Abort& abort) {
        if (abort.culprit() == 0) {
          signers.reject_set(Fault::suspect);
        } else {
          signers.exclude(abort.culprit(), Fault::suspect, abort.what());
        }
      }
    }
    if (signature) signers.succeeded();
    return signature.has_value();
  });
  return *signature;
}

}  // namespace qhsm::client
