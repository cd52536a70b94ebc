#include "threshold/protocol/ecdh.hpp"

#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/proof.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {
namespace {

const PrimeGroup& agreement_group(const KeyRecord& key) {
  insist(key.public_key.type == KeyType::ec && key.uses.agree, Check::use_not_allowed);
  return PrimeGroup::of(key.public_key.curve);
}

// That Z_i is to the peer's point as the node's public share V_i is to G.
ProofStatement statement(const CertifiedRecord& certified, NodeId node, const Point& peer,
                         const Point& product) {
  return {certified.hash, node, public_share(certified.record.key(), node), {{peer, product}}};
}

}  // namespace

// An answer is Z_i followed by the proof.
SecretBytes answer_ecdh(const Holding& key, ByteView peer, Random random) {
  const PrimeGroup& group = agreement_group(key.record.key());
  const Point point = Point::decode(group, peer);
  return wiped([&] {
    const Scalar share = Scalar::decode(group, Unshielded(key.secret).expose());
    const Point product = point.times(share);
    SecretBytes answer = product.encode_secret();
    answer.append(prove(statement(key, key.self, point, product), share, random));
    return answer;
  });
}

EcdhCombiner::EcdhCombiner(const CertifiedRecord& key, ByteView peer)
    : key_(&key), peer_(to_bytes(peer)) {
  Point::decode(agreement_group(key.record.key()), peer);
}

std::optional<SecretBytes> EcdhCombiner::add(NodeId node, ByteView answer) {
  const KeyRecord& key = key_->record.key();
  const PrimeGroup& group = agreement_group(key);
  insist(node >= 1 && node <= kMaxNodes, Check::node_set);
  insist(answer.size() > peer_.size(), Check::malformed, node);
  return wiped([&]() -> std::optional<SecretBytes> {
    const ByteView product = answer.first(peer_.size());
    check_proof(statement(*key_, node, Point::decode_trusted(group, peer_),
                          Point::decode(group, product, node)),
                answer.subspan(peer_.size()));
    good_.try_emplace(node, product);
    if (good_.size() < key.k()) return std::nullopt;

    std::map<NodeId, Point> products;
    for (const auto& [i, bytes] : good_) {
      products.try_emplace(i, Point::decode_trusted(group, bytes.expose()));
    }
    const SecretBytes shared = open_points(products).encode_secret();
    insist(!shared.empty(), Check::degenerate);
    return SecretBytes(shared.expose().subspan(1, group.order.size()));
  });
}

}  // namespace qhsm::threshold
