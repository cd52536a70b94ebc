// A backup holds one node's current share, record and note of each key: no seed and no epoch key.
#pragma once

#include "threshold/protocol/ledger.hpp"

namespace qhsm::threshold {

struct Backup {
  // The same on all nodes if and only if their backups fit together.
  Digest contents{};
  std::size_t keys = 0;
  // Shares in the clear: seal each part to the custodian. Each is under 8 MiB.
  std::vector<SecretBytes> parts;
};
Backup make_backup(const Ledger& ledger, Driver& driver);

// Adds a part to ledger.backed_up, dropping what came from any other node's backup, so that no node
// ever holds two old shares of a key. Returns the node that made it.
IdentityKey load_backup_part(Ledger& ledger, ByteView part);

}  // namespace qhsm::threshold
