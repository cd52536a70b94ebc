#include "threshold/protocol/change.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/epoch.hpp"

namespace qhsm::threshold {
namespace {

// A dealing's commitments are the dealer's epoch key, then the hashes of the seeds of the sets
// whose lowest member it is. Its value is those of these seeds that the receiver may have.
class EpochChange final : public Change {
 public:
  explicit EpochChange(const Occasion& occasion)
      : members_(*occasion.members), self_(occasion.self), sets_(seed_sets(members_)) {
    next_.epoch_keys.resize(members_.n());
    next_.seed_hashes.resize(sets_.size());
    secret_ = Shielded(SecretBytes(epoch_secret_size(members_)).expose());
  }

  Deal deal(NodeId dealer, const DealerDraws& draws) override {
    const SecretBytes key_seed = draws.draw("epoch key", 0, kSeedSize);
    SecretBytes secret = secret_.open();
    std::ranges::copy(key_seed.expose(), secret.expose_for_write().begin());
    secret_ = Shielded(secret.expose());

    Deal dealt{.commitments = {to_bytes(epoch_public_key(key_seed.expose()))}};
    dealt.values.resize(members_.n());
    for (const std::size_t index : sets_led_by(dealer)) {
      const SecretBytes seed = draws.draw("ecdsa seed", index, kSeedSize);
      dealt.commitments.push_back(to_bytes(seed_hash(seed.expose())));
      for (const NodeId holder : sets_[index]) dealt.values[holder - 1].append(seed.expose());
    }
    return dealt;
  }

  void take(NodeId dealer, const Dealing& dealing, ValueChecks& /*deferred*/) override {
    const std::vector<std::size_t> led = sets_led_by(dealer);
    insist(dealing.commitments.size() == 1 + led.size(), Check::commitment_count, dealer);
    auto commitment = dealing.commitments.begin();
    Point::decode(PrimeGroup::of(Curve::ed25519), *commitment, dealer);
    std::ranges::copy(*commitment, next_.epoch_keys[dealer - 1].begin());

    SecretBytes secret = secret_.open();
    ByteView seeds = dealing.value.expose();
    for (const std::size_t index : led) {
      Digest& hash = next_.seed_hashes[index];
      insist((++commitment)->size() == hash.size(), Check::malformed, dealer);
      std::ranges::copy(*commitment, hash.begin());
      if (!contains(sets_[index], self_)) continue;
      insist(seeds.size() >= kSeedSize && seed_hash(seeds.first(kSeedSize)) == hash, Check::seed,
             dealer);
      const std::size_t offset = seed_offset(sets_[index], self_, members_.n());
      std::ranges::copy(seeds.first(kSeedSize), secret.expose_for_write().subspan(offset).begin());
      seeds = seeds.subspan(kSeedSize);
    }
    insist(seeds.empty(), Check::malformed, dealer);
    secret_ = Shielded(secret.expose());
  }

  Outcome finish() override { return {next_, secret_.open()}; }

 private:
  std::vector<std::size_t> sets_led_by(NodeId node) const {
    std::vector<std::size_t> indices;
    for (std::size_t index = 0; index < sets_.size(); ++index) {
      if (sets_[index].front() == node) indices.push_back(index);
    }
    return indices;
  }

  const Membership& members_;
  NodeId self_;
  std::vector<NodeSet> sets_;
  EpochRecord next_;
  Shielded secret_;
};

}  // namespace

std::unique_ptr<Change> epoch_change(const Occasion& occasion) {
  return std::make_unique<EpochChange>(occasion);
}

}  // namespace qhsm::threshold
