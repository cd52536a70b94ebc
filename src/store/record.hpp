// The store's unit of data. It does not look inside any of these bytes.
#pragma once

#include <vector>

#include "base/secret.hpp"

namespace qhsm::store {

// Positive, below 2^40, rising with the time of creation, and never used twice in one store.
using RecordId = std::uint64_t;

inline constexpr std::size_t kMaxTerms = 4;
// For attributes and secret together. More is refused with CKR_DEVICE_MEMORY.
inline constexpr std::size_t kMaxRecordSize = std::size_t{16} << 20;

// What is written. The bytes are copied before the call that takes it returns.
struct Content {
  bool is_private = true;
  ByteView attributes;       // Readable before login if the record is public.
  ByteView secret;           // Always encrypted, and bound to the attributes. May be empty.
  std::vector<Bytes> terms;  // What find() matches. Hidden if the record is private.
  // With false, a public record without a secret stays unauthenticated although someone is logged
  // in: for changing a record that was written without login, without vouching for the rest of it.
  bool vouch = true;
};

// What is read.
struct Record {
  RecordId id = 0;
  std::uint64_t revision = 0;  // Differs after each update; rotation keeps it. Not ordered.
  bool is_private = false;
  // It was written under a login. Only a login of ours proves that, so before one this is just what
  // the file claims: enough to refuse a change, and not enough to trust the record.
  bool written_with_login = false;
  bool authenticated = false;  // The claim has been proved.
  bool has_secret = false;
  SecretBytes attributes;
  SecretBytes secret;  // Empty before login.
};

// Stands for records of which not even the id is left.
inline constexpr RecordId kUnknownRecord = 0;

struct Match {
  RecordId id = 0;
  bool is_private = false;
  // The record is authenticated, and its entry proves that it has the terms. Otherwise it is only a
  // candidate: read it, and compare its attributes.
  bool is_certain = false;
};

struct Found {
  std::vector<Match> matches;  // By rising id.
  // Records that are lost or cannot be trusted, and so might have matched. Reading one throws.
  // Empty in a healthy store. A caller must not report "no such record" while it is not.
  std::vector<RecordId> damaged;

  std::vector<RecordId> ids() const {
    std::vector<RecordId> all;
    all.reserve(matches.size());
    for (const Match& match : matches) all.push_back(match.id);
    return all;
  }
};

}  // namespace qhsm::store
