#include "threshold/protocol/proof.hpp"

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {
namespace {

Digest transcript(const ProofStatement& statement, const std::vector<Point>& nonce_images) {
  std::vector<Point> bases{Point::generator(statement.image.group())}, images{statement.image};
  if (statement.second) {
    bases.push_back(statement.second->base);
    images.push_back(statement.second->image);
  }
  CborWriter input = labelled("qhsm proof", 5);
  input.bytes(statement.context).uint(statement.prover);
  for (const std::vector<Point>& points : {bases, images, nonce_images}) {
    input.array(points.size());
    for (const Point& point : points) input.bytes(point.encode_secret().expose());
  }
  return sha512(input.view());
}

}  // namespace

Bytes prove(const ProofStatement& statement, const Scalar& secret, Random random) {
  SecretArray<64> drawn;
  random("proof nonce", secret.encode().expose(), {transcript(statement, {})},
         drawn.expose_for_write());
  const Scalar nonce = Scalar::reduce(secret.group(), drawn.expose());
  std::vector<Point> nonce_images{Point::generator_times(nonce)};
  if (statement.second) nonce_images.push_back(statement.second->base.times(nonce));
  const Scalar c = Scalar::reduce(secret.group(), transcript(statement, nonce_images));
  return concat({c.encode().expose(), (nonce + c * secret).encode().expose()});
}

void check_proof(const ProofStatement& statement, ByteView proof) {
  const PrimeGroup& group = statement.image.group();
  const std::size_t size = group.order.size();
  insist(proof.size() == 2 * size, Check::proof, statement.prover);
  const Scalar c = Scalar::decode(group, proof.first(size), statement.prover);
  const Scalar z = Scalar::decode(group, proof.last(size), statement.prover);
  const Scalar minus_c = Scalar::of(group, 0) - c;
  std::vector<Point> nonce_images{Point::generator_times(z) + statement.image.times(minus_c)};
  if (const auto& second = statement.second) {
    nonce_images.push_back(second->base.times(z) + second->image.times(minus_c));
  }
  insist((Scalar::reduce(group, transcript(statement, nonce_images)) - c).is_zero(), Check::proof,
         statement.prover);
}

}  // namespace qhsm::threshold
