#pragma once

#include "crypto/bignum.hpp"
#include "crypto/shield.hpp"
#include "threshold/protocol/certificate.hpp"

namespace qhsm::threshold {

// One node's part of one version of a key or of the epoch record. Immutable, so that any thread may
// go on using it while the next version is made. Functions that take one open its secret only for
// their own duration, and wipe the stack.
struct Holding : CertifiedRecord {
  MembershipPtr members;
  NodeId self = 0;
  // A key's share; or the epoch key's seed followed by this node's ECDSA seeds.
  Shielded secret;
  std::unique_ptr<const Modulus> modulus;  // RSA only: prepared once, not for each request.
};
using HoldingPtr = std::shared_ptr<const Holding>;

HoldingPtr make_holding(CertifiedRecord certified, MembershipPtr members, NodeId self,
                        ByteView secret);

}  // namespace qhsm::threshold
