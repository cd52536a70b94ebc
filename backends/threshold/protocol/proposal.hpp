// The message that starts a ceremony.
#pragma once

#include "threshold/protocol/certificate.hpp"

namespace qhsm::threshold {

// The numbers are sent: add to the end only.
enum class Ceremony : std::uint8_t { set_up, import, generate, refresh, reshare, restore };

struct Dealer {
  NodeId number = 0;     // In the membership of the parents.
  IdentityKey holder{};  // That node, or in a restore its stand-in.
};
NodeSet numbers_of(const std::vector<Dealer>& dealers);

struct Proposal {
  Ceremony kind = Ceremony::set_up;
  Version version;
  Digest group{};
  std::array<std::uint8_t, 16> nonce{};
  std::vector<CertifiedRecord> parents;  // Refresh, reshare and restore.
  std::vector<Dealer> dealers;           // Reshare and restore.
  std::optional<KeyRecord> key;          // Import: the whole record. Generation: its outline.
  Bytes order;                           // Empty unless the admins ordered it.

  bool creates() const { return kind == Ceremony::import || kind == Ceremony::generate; }
  bool moves() const { return kind == Ceremony::reshare || kind == Ceremony::restore; }
};

Bytes encode(const Proposal& proposal);
// Throws MalformedCbor or Abort, also if it has fields that its kind does not.
Proposal decode_proposal(ByteView encoded);
Digest proposal_hash(ByteView encoded);

// What a client sends to one node to make a key.
struct CreationRequest {
  ByteView proposal;
  ByteView share;  // Empty in a generation.
};
SecretBytes encode(const CreationRequest& request);
CreationRequest decode_creation_request(ByteView encoded);

}  // namespace qhsm::threshold
