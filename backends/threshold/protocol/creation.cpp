#include "threshold/protocol/creation.hpp"

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/dealing.hpp"
#include "threshold/protocol/proposal.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

KeyRecord outline(const Membership& members, const IdentityKey& owner, Uses uses,
                  const PublicKey& key) {
  uses.decrypt = uses.decrypt && key.type == KeyType::rsa;
  uses.agree = uses.agree && key.type == KeyType::ec;
  require(offers(members, key.type, Curve::none, {}), CKR_ATTRIBUTE_VALUE_INVALID,
          "a threshold token holds RSA, P-256, P-384 and Ed25519 keys only");
  require(offers(members, key.type, key.curve, {}), CKR_CURVE_NOT_SUPPORTED,
          "a threshold token's curves are P-256, P-384 and Ed25519");
  if (!offers(members, key.type, key.curve, uses)) {
    throw Error(CKR_ATTRIBUTE_VALUE_INVALID, std::string(describe(Check::unusable_shape)));
  }
  return {owner, uses, key};
}

Proposal new_proposal(Ceremony kind, const Membership& members, KeyRecord key, Millis now,
                      Random random) {
  Proposal proposal{kind, {members.generation, now}, members.hash};
  proposal.key = std::move(key);
  random("proposal nonce", {}, {encode(proposal)}, proposal.nonce);
  return proposal;
}

// `shares` is empty for a generation.
Creation creation_of(const Proposal& proposal, const Membership& members,
                     const std::vector<SecretBytes>& shares) {
  const Bytes encoded = encode(proposal);
  Creation creation{{proposal_hash(encoded), proposal.version, proposal.group, *proposal.key}};
  for (std::size_t i = 0; i < members.n(); ++i) {
    creation.requests.push_back(
        encode(CreationRequest{encoded, shares.empty() ? ByteView() : shares[i].expose()}));
  }
  return creation;
}

Number rsa_secret(const KeyPair& pair, const KeyRecord& key) {
  const Number d = Number::from_bytes(pair.secret.expose());
  require(!d.is_zero() && d < Number::from_bytes(pair.public_key.modulus),
          CKR_ATTRIBUTE_VALUE_INVALID, "the RSA private exponent is not below the modulus");
  return d * Number::from_bytes(key.scale);
}

Number curve_secret(const KeyPair& pair) {
  const PrimeGroup& group = PrimeGroup::of(pair.public_key.curve);
  SecretBytes bytes = pair.secret.clone();
  if (pair.public_key.type == KeyType::edwards) {  // RFC 8032, 5.1.5.
    bytes.resize(32);
    const MutableBytes scalar =
        digest(Hash::sha512, pair.secret.expose(), bytes.expose_for_write());
    scalar[0] &= 248;
    scalar[31] &= 127;
    scalar[31] |= 64;
  }
  const Scalar x = Scalar::reduce(group, bytes.expose());
  require(!x.is_zero() && Point::generator_times(x).encode() == pair.public_key.value,
          CKR_ATTRIBUTE_VALUE_INVALID, "the private key does not match its public key");
  return x.expose();
}

}  // namespace

void Creation::accept(const CertifiedRecord& certified, const Membership& members) const {
  verify(certified, members);
  Record wanted = expected;
  KeyRecord& key = std::get<KeyRecord>(wanted.body);
  if (key.commitments.empty()) {
    key.commitments = certified.record.key().commitments;
    key.public_key.value = key.commitments.front();
  }
  if (certified.record.version > wanted.version) {  // It has been refreshed already.
    wanted.version = certified.record.version;
    wanted.group = certified.record.group;
    key.commitments = certified.record.key().commitments;
  }
  insist(hash_of(wanted) == certified.hash, Check::key_changed);
}

Creation split_key(const Membership& members, const IdentityKey& owner, const Uses& uses,
                   const KeyPair& pair, Millis now, Random random) {
  KeyRecord key = outline(members, owner, uses, pair.public_key);
  const bool is_rsa = key.public_key.type == KeyType::rsa;
  if (const char* objection = is_rsa ? rsa_objection(key.public_key) : nullptr) {
    const std::size_t bits = bit_length(key.public_key.modulus);
    fail(bits < kMinSplitRsaBits || bits > kMaxSplitRsaBits ? CKR_KEY_SIZE_RANGE
                                                            : CKR_ATTRIBUTE_VALUE_INVALID,
         objection);
  }
  scale_for_import(key, members.n());
  Proposal proposal = new_proposal(Ceremony::import, members, key, now, random);
  return wiped([&] {
    const auto group = dealing_group(key, members.k);
    Deal dealt =
        deal(*group, is_rsa ? rsa_secret(pair, key) : curve_secret(pair), group->public_constant(),
             members, {random, pair.secret.expose(), proposal_hash(encode(proposal))});
    commit({&dealt, 1});
    proposal.key->commitments = dealt.commitments;
    return creation_of(proposal, members, dealt.values);
  });
}

Creation propose_key(const Membership& members, const IdentityKey& owner, const Uses& uses,
                     Curve curve, Millis now, Random random) {
  require(curve == Curve::p256 || curve == Curve::p384 || curve == Curve::ed25519,
          CKR_CURVE_NOT_SUPPORTED, "a threshold token's curves are P-256, P-384 and Ed25519");
  const PublicKey domain{curve == Curve::ed25519 ? KeyType::edwards : KeyType::ec, curve};
  return creation_of(
      new_proposal(Ceremony::generate, members, outline(members, owner, uses, domain), now, random),
      members, {});
}

}  // namespace qhsm::threshold
