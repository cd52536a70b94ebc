// A proof that one secret is the logarithm of each image to its base: of knowledge with one base
// (Schnorr), of equality with two (Chaum-Pedersen).
#pragma once

#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

struct ProofStatement {
  Digest context{};
  NodeId prover = 0;
  std::vector<Point> bases;
  std::vector<Point> images;
};

// c, then z.
Bytes prove(const ProofStatement& statement, const Scalar& secret, Random random);
// Throws Abort, naming the prover.
void check_proof(const ProofStatement& statement, ByteView proof);

}  // namespace qhsm::threshold
