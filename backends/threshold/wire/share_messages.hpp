// Using a split key. Each request names, in `record`, the hash of the version that the client has.
#pragma once

#include "threshold/wire/message.hpp"

namespace qhsm::wire {

struct Share {
  Digest record{};                                  // The hash of the version that the node used.
  std::optional<Digest> epoch;                      // ECDSA only.
  std::optional<threshold::CertifiedRecord> other;  // That version, if the request named another.
  SecretBytes value;

  static auto fields(auto& m) { return std::tie(m.record, m.epoch, m.other, m.value); }
};

struct RsaShare {
  static constexpr Kind kKind = Kind::rsa_share;
  using Reply = Share;
  ItemId key{};
  Digest record{};
  Bytes input;

  static auto fields(auto& m) { return std::tie(m.key, m.record, m.input); }
};

// Refused at once as stale, with the node's key and epoch records, unless both hashes match. A run
// that other signers do not join is refused after 5 s.
struct EcdsaShare {
  static constexpr Kind kKind = Kind::ecdsa_share;
  using Reply = Share;
  ItemId key{};
  Digest record{};
  Digest epoch{};
  threshold::NodeSet signers;
  std::array<std::uint8_t, 16> id{};
  Bytes h;

  static auto fields(auto& m) { return std::tie(m.key, m.record, m.epoch, m.signers, m.id, m.h); }
};

// The value of the reply is a FrostCommitment. A connection holds the nonces of its last 16.
struct FrostCommit {
  static constexpr Kind kKind = Kind::frost_commit;
  using Reply = Share;
  ItemId key{};
  Digest record{};
  threshold::NodeSet signers;
  Bytes message;

  static auto fields(auto& m) { return std::tie(m.key, m.record, m.signers, m.message); }
};

struct SignerCommitment {
  threshold::NodeId node = 0;
  std::array<std::uint8_t, 64> commitment{};

  static auto fields(auto& m) { return std::tie(m.node, m.commitment); }
};

// The value of the reply is a FrostShare.
struct FrostSign {
  static constexpr Kind kKind = Kind::frost_sign;
  using Reply = Share;
  Tag round_one = 0;  // The tag of the FrostCommit, on the same connection.
  std::vector<SignerCommitment> commitments;

  static auto fields(auto& m) { return std::tie(m.round_one, m.commitments); }
};

struct EcdhShare {
  static constexpr Kind kKind = Kind::ecdh_share;
  using Reply = Share;
  ItemId key{};
  Digest record{};
  Bytes peer;

  static auto fields(auto& m) { return std::tie(m.key, m.record, m.peer); }
};

}  // namespace qhsm::wire
