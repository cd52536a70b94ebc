#include "threshold/protocol/frost.hpp"

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

const PrimeGroup& ed25519() { return PrimeGroup::of(Curve::ed25519); }

// H1, H3, H4 and H5 of section 6.1.
Hasher suite_hash(std::string_view name) {
  Hasher hasher(Hash::sha512);
  hasher.update(bytes_of("FROST-ED25519-SHA512-v1")).update(bytes_of(name));
  return hasher;
}

Digest to_digest(Hasher& hasher) {
  Digest out;
  hasher.finish(out);
  return out;
}

Scalar to_scalar(Hasher& hasher) {
  SecretArray<64> out;
  return Scalar::reduce(ed25519(), hasher.finish(out.expose_for_write()));
}

SecretBytes identifier(NodeId node) { return Scalar::of(ed25519(), node).encode(); }

// Section 4.4.
std::map<NodeId, Scalar> binding_factors(ByteView public_key, const FrostCommitments& commitments,
                                         const Digest& message_hash) {
  Hasher list = suite_hash("com");
  for (const auto& [node, commitment] : commitments) {
    list.update(identifier(node).expose()).update(commitment);
  }
  Hasher prefix = suite_hash("rho");
  prefix.update(public_key).update(message_hash).update(to_digest(list));
  std::map<NodeId, Scalar> factors;
  for (const NodeId node : nodes_of(commitments)) {
    factors.try_emplace(node, to_scalar(Hasher(prefix).update(identifier(node).expose())));
  }
  return factors;
}

// One signer's term of the group commitment, section 4.5. It validates both points.
Point commitment_share(NodeId node, ByteView commitment, const Scalar& binding_factor) {
  return Point::decode(ed25519(), commitment.first(32), node) +
         Point::decode_times(commitment.last(32), binding_factor, node);
}

// Section 4.6.
Scalar challenge(const Point& group_commitment, ByteView public_key, ByteView message) {
  insist(!group_commitment.is_identity(), Check::degenerate);
  return to_scalar(
      Hasher(Hash::sha512).update(group_commitment.encode()).update(public_key).update(message));
}

Digest hash_message(ByteView message) {
  insist(message.size() <= kMaxFrostMessage, Check::message_size);
  return to_digest(suite_hash("msg").update(message));
}

}  // namespace

struct FrostNonces::State {
  HoldingPtr key;
  NodeSet signers;
  Bytes message;
  Digest message_hash;
  Clocks made;
  Scalar hiding, binding;
  FrostCommitment commitment{};
};

FrostNonces::FrostNonces(HoldingPtr key, NodeSet signers, ByteView message, Clocks now,
                         Random random) {
  const KeyRecord& record = key->record.key();
  insist(record.public_key.type == KeyType::edwards && record.uses.sign, Check::use_not_allowed);
  check_node_set(signers, key->members->k, *key->members);
  insist(contains(signers, key->self), Check::not_a_party);
  const Digest message_hash = hash_message(message);

  wiped([&] {
    const Unshielded share(key->secret);
    SecretArray<64> drawn;
    random("frost nonces", share.expose(),
           {key->hash, Bytes(signers.begin(), signers.end()), message_hash},
           drawn.expose_for_write());
    const auto nonce = [&](ByteView random_bytes) {  // Section 4.1.
      return to_scalar(suite_hash("nonce").update(random_bytes).update(share.expose()));
    };
    state_ = std::make_unique<State>(State{std::move(key), std::move(signers), to_bytes(message),
                                           message_hash, now, nonce(drawn.expose().first(32)),
                                           nonce(drawn.expose().last(32))});
    std::ranges::copy(Point::generator_times(state_->hiding).encode(), state_->commitment.begin());
    std::ranges::copy(Point::generator_times(state_->binding).encode(),
                      state_->commitment.begin() + 32);
  });
}

FrostNonces::FrostNonces(FrostNonces&&) noexcept = default;
FrostNonces& FrostNonces::operator=(FrostNonces&&) noexcept = default;
FrostNonces::~FrostNonces() = default;

const FrostCommitment& FrostNonces::commitment() const { return state_->commitment; }
const HoldingPtr& FrostNonces::key() const { return state_->key; }

bool FrostNonces::expired(Clocks now) const {
  // A clock that has gone back wraps around, and so counts as expired too.
  return !state_ || now.wall - state_->made.wall >= kFrostNonceLife ||
         now.boot - state_->made.boot >= kFrostNonceLife;
}

FrostShare frost_sign(FrostNonces nonces, const FrostCommitments& commitments, Clocks now) {
  insist(nonces.state_ != nullptr, Check::nonce_spent);
  const bool expired = nonces.expired(now);
  return wiped([&] {
    const std::unique_ptr<FrostNonces::State> state = std::move(nonces.state_);
    const Holding& key = *state->key;
    insist(!expired, Check::nonce_expired);
    insist(nodes_of(commitments) == state->signers, Check::node_set);
    insist(commitments.at(key.self) == state->commitment, Check::own_commitment);

    const Bytes& public_key = key.record.key().public_key.value;
    const auto factors = binding_factors(public_key, commitments, state->message_hash);
    const Scalar nonce = state->hiding + state->binding * factors.at(key.self);
    Point group_commitment = Point::generator_times(nonce);
    for (const auto& [node, commitment] : commitments) {
      if (node == key.self) continue;
      group_commitment = group_commitment + commitment_share(node, commitment, factors.at(node));
    }
    const Scalar z = nonce + Scalar::of(ed25519(), lagrange(state->signers, key.self)) *
                                 Scalar::decode(ed25519(), Unshielded(key.secret).expose()) *
                                 challenge(group_commitment, public_key, state->message);
    FrostShare share;
    std::ranges::copy(z.encode().expose(), share.begin());
    return share;
  });
}

FrostCoordinator::FrostCoordinator(const KeyRecord& key, const FrostCommitments& commitments,
                                   ByteView message)
    : key_(key), message_(message), group_commitment_(Point::identity(ed25519())) {
  insist(commitments.size() == key.k() && commitments.begin()->first >= 1 &&
             commitments.rbegin()->first <= kMaxNodes,
         Check::node_set);
  const auto factors = binding_factors(key.public_key.value, commitments, hash_message(message));
  for (const auto& [node, commitment] : commitments) {
    const Point share = commitment_share(node, commitment, factors.at(node));
    commitment_shares_.try_emplace(node, share);
    group_commitment_ = group_commitment_ + share;
  }
}

Signature FrostCoordinator::aggregate(const std::map<NodeId, FrostShare>& shares) const {
  const NodeSet signers = nodes_of(commitment_shares_);
  insist(nodes_of(shares) == signers, Check::node_set);
  Scalar z = Scalar::of(ed25519(), 0);
  for (const auto& [node, share] : shares) z = z + Scalar::decode(ed25519(), share, node);
  Signature signature{};
  std::ranges::copy(group_commitment_.encode(), signature.begin());
  std::ranges::copy(z.encode().expose(), signature.begin() + 32);
  IdentityKey public_key;
  std::copy_n(key_.public_key.value.begin(), public_key.size(), public_key.begin());
  if (signed_by(public_key, message_, signature)) return signature;

  // Section 5.4.
  const Scalar c = challenge(group_commitment_, public_key, message_);
  for (const auto& [node, share] : shares) {
    const Scalar weight = c * Scalar::of(ed25519(), lagrange(signers, node));
    insist(Point::generator_times(Scalar::decode(ed25519(), share)) ==
               commitment_shares_.at(node) + public_share(key_, node).times(weight),
           Check::signature_share, node);
  }
  throw Abort(Check::signature_share);
}

}  // namespace qhsm::threshold
