// ECDH on P-256 and P-384, by interpolation in the exponent.
#pragma once

#include <map>

#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

// A node's share of the result, with its proof. `peer` is an uncompressed point. Throws Abort.
SecretBytes answer_ecdh(const Holding& key, ByteView peer, Random random);

// Collects the answers that name one record's hash. `key` must outlive it.
class EcdhCombiner {
 public:
  EcdhCombiner(const CertifiedRecord& key, ByteView peer);

  // The shared x coordinate, once there are k good answers. Throws Abort, naming `node`, for a bad
  // one, and can then go on with others.
  std::optional<SecretBytes> add(NodeId node, ByteView answer);

 private:
  const CertifiedRecord* key_;
  Bytes peer_;
  std::map<NodeId, SecretBytes> good_;
};

}  // namespace qhsm::threshold
