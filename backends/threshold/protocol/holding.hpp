#pragma once

#include "crypto/bignum.hpp"
#include "crypto/shield.hpp"
#include "threshold/protocol/record.hpp"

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

// Proves to the other end of a connection that this node has the current epoch key. `binding` is
// the connection's TLS exporter value.
Signature prove_epoch(const Holding& epoch, ByteView binding);
bool epoch_proven(const Record& epoch, NodeId node, ByteView binding, const Signature& proof);

}  // namespace qhsm::threshold
