// ECDSA and Ed25519, whose signers are chosen beforehand and must all take part. Signatures have
// been verified. Failures are as in any_k.hpp.
#pragma once

#include "threshold/client/tracked_record.hpp"

namespace qhsm::client {

Bytes sign_ecdsa(Client& client, TrackedRecord& key, Epochs& epochs, ByteView digest);

threshold::Signature sign_ed25519(Client& client, TrackedRecord& key, ByteView message);

}  // namespace qhsm::client
