// RSA and ECDH, in which each node answers by itself and any k answers will do. Results have been
// verified. Failures are CKR_DEVICE_ERROR, or CKR_FUNCTION_REJECTED if too many nodes refuse.
#pragma once

#include "threshold/client/tracked_record.hpp"

namespace qhsm::client {

// With `blinded`, the nodes see neither the block nor the result.
void apply_rsa(Client& client, TrackedRecord& key, ByteView block, bool blinded,
               MutableBytes result);

SecretBytes agree(Client& client, TrackedRecord& key, ByteView peer);

}  // namespace qhsm::client
