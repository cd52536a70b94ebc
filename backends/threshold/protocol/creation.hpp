// The client's side of making a key. It sends each node its request, and each node passes that to
// Member::create and answers with the certified record. On failure, start again with a new
// Creation.
#pragma once

#include "threshold/protocol/certificate.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

struct Creation {
  // What the record must be, as far as the client can know: for a generated key it lacks the public
  // value and the commitments.
  Record expected;
  // For nodes 1 to n. Those of an import hold shares: send them only once all n nodes have shown
  // the same certified epoch record and passed epoch_proven on the connections that will be used.
  std::vector<SecretBytes> requests;

  // Throws Abort unless `certified` is the key that was asked for, and passes verify().
  void accept(const CertifiedRecord& certified, const Membership& members) const;
};

// `members` is the newest membership. Both throw CKR_KEY_SIZE_RANGE, CKR_CURVE_NOT_SUPPORTED or
// CKR_ATTRIBUTE_VALUE_INVALID for a key that the group cannot hold. A use that the key's type does
// not have is dropped; signing with a P-256 or P-384 key needs Membership::can_do_ecdsa.
Creation split_key(const Membership& members, const IdentityKey& owner, const Uses& uses,
                   const KeyPair& pair, Millis now, Random random);
Creation propose_key(const Membership& members, const IdentityKey& owner, const Uses& uses,
                     Curve curve, Millis now, Random random);

}  // namespace qhsm::threshold
