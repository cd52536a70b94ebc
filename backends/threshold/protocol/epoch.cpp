#include "threshold/protocol/epoch.hpp"

#include <sodium.h>

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

std::size_t choose(unsigned n, unsigned k) {
  std::size_t count = 1;
  for (unsigned i = 0; i < k; ++i) count = i < n ? count * (n - i) / (i + 1) : 0;
  return count;
}

Bytes proof_text(ByteView binding, NodeId node) {
  return labelled("qhsm epoch proof", 2).bytes(binding).uint(node).to_bytes();
}

struct EpochKeyPair {
  explicit EpochKeyPair(ByteView seed) {
    crypto_sign_seed_keypair(public_key.data(), secret.expose_for_write().data(), seed.data());
  }
  IdentityKey public_key{};
  SecretArray<crypto_sign_SECRETKEYBYTES> secret;
};

}  // namespace

std::vector<NodeSet> seed_sets(const Membership& members) {
  if (!members.can_do_ecdsa()) return {};
  return subsets(all_nodes(members.n()), members.k);
}

std::size_t seed_set_count(const Membership& members) {
  return members.can_do_ecdsa() ? choose(members.n(), members.k) : 0;
}

std::size_t epoch_secret_size(const Membership& members) {
  return kSeedSize * (1 + seed_set_count(members) * members.k / members.n());
}

std::size_t seed_offset(const NodeSet& holders, NodeId self, unsigned n) {
  // Counts the sets with `self` that come earlier: those that first differ by having `node`.
  std::size_t earlier = 0;
  auto wanted = static_cast<unsigned>(holders.size() - 1);
  unsigned others_left = n - 1;
  for (NodeId node = 1; wanted > 0; ++node) {
    if (node == self) continue;
    --others_left;
    if (contains(holders, node)) {
      --wanted;
    } else {
      earlier += choose(others_left, wanted - 1);
    }
  }
  return kSeedSize * (1 + earlier);
}

Digest seed_hash(ByteView seed) { return sha512(labelled("qhsm seed", 1).bytes(seed).view()); }

IdentityKey epoch_public_key(ByteView seed) { return EpochKeyPair(seed).public_key; }

Signature prove_epoch(const Holding& epoch, ByteView binding) {
  insist(!epoch.record.is_key(), Check::malformed);
  const Bytes text = proof_text(binding, epoch.self);
  return wiped([&] {
    const EpochKeyPair pair(Unshielded(epoch.secret).expose().first(kSeedSize));
    Signature proof;
    crypto_sign_detached(proof.data(), nullptr, text.data(), text.size(),
                         pair.secret.expose().data());
    return proof;
  });
}

bool epoch_proven(const Record& epoch, NodeId node, ByteView binding, const Signature& proof) {
  const std::vector<IdentityKey>& keys = epoch.epoch().epoch_keys;
  return node >= 1 && node <= keys.size() &&
         signed_by(keys[node - 1], proof_text(binding, node), proof);
}

}  // namespace qhsm::threshold
