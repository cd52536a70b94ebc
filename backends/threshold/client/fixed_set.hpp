// ECDSA and Ed25519, whose signers are chosen beforehand and must all take part. Signatures have
// been verified. Failures are as in any_k.hpp.
#pragma once

#include "threshold/client/tracked_record.hpp"

namespace qhsm::client {

// The epoch record of a committee.
using FindEpoch = std::function<TrackedRecord&(const threshold::Membership&)>;

Bytes sign_ecdsa(Client& client, TrackedRecord& key, const FindEpoch& find_epoch, ByteView digest);

threshold::Signature sign_ed25519(Client& client, TrackedRecord& key, ByteView message);

}  // namespace qhsm::client
