// What nodes say to each other in ceremonies.
#pragma once

#include "threshold/protocol/dealing.hpp"
#include "threshold/protocol/driver.hpp"

namespace qhsm::threshold {

inline constexpr std::size_t kMaxAsked = 64;

// Why a node will not, or can no longer, take part.
struct Objection {
  Check check = Check::timeout;
  std::optional<IdentityKey> accused;
  std::vector<ItemId> items;  // To leave out of the next attempt.
  Version joined;             // For the next attempt to exceed.
};

struct ProposeMessage {
  Bytes proposal;
};
struct DealMessage {
  Digest proposal{};
  std::vector<Dealing> dealings;  // One for each item.
};
struct VoteMessage {
  Digest proposal{};
  Digest list{};  // The hash of the text that was signed.
  Signature signature{};
};
struct ObjectMessage {
  Digest proposal{};
  Objection objection;
};
// Asks for certified versions above these.
struct AskMessage {
  std::vector<std::pair<ItemId, Version>> held;
};
struct RecordsMessage {
  std::vector<CertifiedRecord> records;
};

// The positions are sent: add to the end only.
using CeremonyMessage = std::variant<ProposeMessage, DealMessage, VoteMessage, ObjectMessage,
                                     AskMessage, RecordsMessage>;

SecretBytes encode(const CeremonyMessage& message);
// Throws MalformedCbor or Abort.
CeremonyMessage decode_ceremony_message(ByteView encoded);

// The hash of the proposal that a dealing, a vote or an objection is about.
const Digest& proposal_of(const CeremonyMessage& message);

// For any message but a dealing: the rest hold no secret, and need no epoch proof.
inline void send_plain(Driver& driver, const IdentityKey& to, const CeremonyMessage& message) {
  driver.send(to, encode(message), std::nullopt);
}

}  // namespace qhsm::threshold
