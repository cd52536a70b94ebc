// The public state of a group: a record for each key, and the epoch record. Readers throw
// MalformedCbor or Abort.
#pragma once

#include <compare>
#include <variant>

#include "threshold/protocol/abort.hpp"

namespace qhsm::threshold {

struct Version {
  std::uint64_t generation = 0;
  Millis time = 0;  // Since 1970.

  auto operator<=>(const Version&) const = default;
};

// W, from A and k. It leaves room for the sum of 2^40 dealings.
constexpr unsigned share_bits_for(unsigned coefficient_bits, unsigned k) {
  return coefficient_bits + 4 * k + 40;
}

struct KeyRecord {
  IdentityKey owner{};
  Uses uses;
  PublicKey public_key;
  std::vector<Bytes> commitments;  // Summed; k of them.
  Bytes scale;                     // RSA only: F. The shared value is F d.
  unsigned coefficient_bits = 0;   // RSA only: A.

  unsigned k() const { return static_cast<unsigned>(commitments.size()); }
  // RSA only: W. Every share is below 2^W.
  unsigned share_bits() const { return share_bits_for(coefficient_bits, k()); }
};

struct EpochRecord {
  std::vector<IdentityKey> epoch_keys;  // One for each node.
  // One for each set of k nodes, in lexicographic order; none if the shape cannot do ECDSA.
  std::vector<Digest> seed_hashes;
};

struct Record {
  ItemId id{};
  Version version;
  Digest group{};  // Membership::hash.
  std::variant<KeyRecord, EpochRecord> body;

  bool is_key() const { return body.index() == 0; }
  // These two throw Abort on the other kind of record.
  const KeyRecord& key() const;
  const EpochRecord& epoch() const;
};
Digest hash_of(const Record& record);

void write(CborWriter& out, const Version& version);
Version read_version(CborReader& in);
void write(CborWriter& out, const KeyRecord& key);
// For a proposal, whose key may lack its public value and commitments. It checks only the type.
KeyRecord read_key_outline(CborReader& in);
// Throws Abort unless a whole key's public half, numbers and commitments are usable.
void check_key_record(const KeyRecord& key);
void write(CborWriter& out, const Record& record);
Record read_record(CborReader& in);

}  // namespace qhsm::threshold
