// A node's backup, encrypted to the X25519 key of its custodian.
#pragma once

#include <tuple>

#include "threshold/wire/identity.hpp"

namespace qhsm::wire {

using CustodianKey = std::array<std::uint8_t, 32>;

// The private key is any kSeedSize random bytes.
CustodianKey custodian_key_of(ByteView seed);

Bytes seal_for_custodian(const CustodianKey& key, ByteView part);
// Throws CKR_ENCRYPTED_DATA_INVALID if the part is another custodian's, or was altered.
SecretBytes open_as_custodian(ByteView seed, ByteView sealed);

struct BackupFile {
  IdentityKey node{};
  Digest contents{};  // Equal in backups that fit together.
  Millis made = 0;
  std::uint64_t keys = 0;
  std::vector<Bytes> parts;  // Each sealed.

  static auto fields(auto& m) { return std::tie(m.node, m.contents, m.made, m.keys, m.parts); }
};

Bytes format_backup(const BackupFile& backup);
// Throws CKR_DATA_INVALID.
BackupFile parse_backup(ByteView file);

}  // namespace qhsm::wire
