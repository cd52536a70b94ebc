// Making keys, and what nodes know about them.
#pragma once

#include "threshold/wire/message.hpp"

namespace qhsm::wire {

struct EpochProof {
  threshold::CertifiedRecord epoch;
  Signature proof{};  // For epoch_proven(), with this connection's binding.

  static auto fields(auto& m) { return std::tie(m.epoch, m.proof); }
};

// Refused as busy until the committee has been set up.
struct GetEpoch {
  static constexpr Kind kKind = Kind::get_epoch;
  using Reply = EpochProof;
  ItemId committee{};

  static auto fields(auto& m) { return std::tie(m.committee); }
};

// Of a key that the client may use, or of an epoch.
struct GetRecord {
  static constexpr Kind kKind = Kind::get_record;
  using Reply = threshold::CertifiedRecord;
  ItemId id{};

  static auto fields(auto& m) { return std::tie(m.id); }
};

// At most kMaxBatch. Answered once the node serves them, or newer ones.
struct OfferRecords {
  static constexpr Kind kKind = Kind::offer_records;
  using Reply = Done;
  std::vector<threshold::CertifiedRecord> records;

  static auto fields(auto& m) { return std::tie(m.records); }
};

// Each node gets its own of Creation::requests.
struct CreateKey {
  static constexpr Kind kKind = Kind::create_key;
  using Reply = threshold::CertifiedRecord;
  SecretBytes request;

  static auto fields(auto& m) { return std::tie(m.request); }
};

enum class NoteKind : std::uint8_t {
  keep,      // A session key is now a stored one. Count on it only once all n nodes have said so.
  describe,  // The latest description wins.
  destroy,   // Erases a session key that was never kept, and retires any other.
  last = destroy,
};

inline constexpr std::size_t kMaxDescriptionSize = std::size_t{128} << 10;

// The owner's word about a key. It is signed so that a node that missed it can take it from the
// others. Send it to every node; it is durable when it is answered, and may be repeated.
struct KeyNote {
  static constexpr Kind kKind = Kind::note_key;
  using Reply = Done;
  ItemId key{};
  NoteKind kind = NoteKind::keep;
  Millis time = 0;  // At most 5 minutes ahead of the node's clock.
  Bytes description;
  Signature signature{};

  static auto fields(auto& m) {
    return std::tie(m.key, m.kind, m.time, m.description, m.signature);
  }
};

// Its time is now, and later than that of any note this process has made before.
KeyNote make_note(const Identity& owner, const ItemId& key, NoteKind kind,
                  ByteView description = {});
bool is_by(const KeyNote& note, const IdentityKey& owner);

// As operators see it, such as "rsa2048" or "p256".
std::string type_name(const PublicKey& key);

enum class KeyState : std::uint8_t { live, session, retired, last = retired };

struct KeyInfo {
  ItemId id{};
  IdentityKey owner{};
  threshold::Uses uses;
  KeyState state = KeyState::live;
  PublicKey public_key;
  std::optional<threshold::CertifiedRecord> record;  // For clients, unless the key is whole.
  std::optional<KeyNote> description;                // For clients. Check it with is_by().
  SecretBytes padding_key;                           // For clients, if the key is whole.

  static auto fields(auto& m) {
    return std::tie(m.id, m.owner, m.uses, m.state, m.public_key, m.record, m.description,
                    m.padding_key);
  }
};

struct KeyList {
  std::vector<KeyInfo> keys;  // By rising id.
  bool more = false;

  static auto fields(auto& m) { return std::tie(m.keys, m.more); }
};

// A client gets the keys that it may use; an admin or an observer gets all.
struct ListKeys {
  static constexpr Kind kKind = Kind::list_keys;
  using Reply = KeyList;
  std::optional<ItemId> after;
  bool skip_own = false;

  static auto fields(auto& m) { return std::tie(m.after, m.skip_own); }
};

}  // namespace qhsm::wire
