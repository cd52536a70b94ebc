// A proof of knowledge of v, given v G (Schnorr); or that the same v takes a second base to its
// image (Chaum-Pedersen).
#pragma once

#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

struct ProofStatement {
  Digest context{};
  NodeId prover = 0;
  Point image;  // v G
  struct Second {
    Point base, image;
  };
  std::optional<Second> second;
};

// c, then z.
Bytes prove(const ProofStatement& statement, const Scalar& secret, Random random);
// Throws Abort, naming the prover.
void check_proof(const ProofStatement& statement, ByteView proof);

}  // namespace qhsm::threshold
