// Private keys that people keep in files: one line, a tag and then 32 bytes in hex.
#pragma once

#include "base/secret.hpp"

namespace qhsm::wire {

// Each holds a seed: of an Identity, of a custodian's key, or the PIN of a node's store.
enum class KeyFileKind { admin, custodian, credential };

SecretBytes format_key_file(KeyFileKind kind, ByteView seed);

// Takes either letter case, and any text around the line. Throws CKR_DATA_INVALID, saying so if the
// file is of another kind.
SecretBytes parse_key_file(KeyFileKind kind, ByteView text);

}  // namespace qhsm::wire
