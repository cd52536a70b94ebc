#pragma once

#include "base/bytes.hpp"

namespace qhsm {

struct SignInput {
  // ECDSA and DSA: the digest, of any length. EdDSA: the message, or its hash if `prehashed`.
  ByteView data;
  // RFC 8032's variants. Ed25519 with neither a context nor a prehash is the plain one.
  ByteView context;
  bool prehashed = false;
};

}  // namespace qhsm
