// What makes a record count: the signatures of all members. Readers throw MalformedCbor or Abort,
// but leave costly checks to verify(), after the signatures.
#pragma once

#include <functional>

#include "threshold/protocol/record.hpp"

namespace qhsm::threshold {

// The most records that one ceremony changes, and so that one certificate lists.
inline constexpr std::size_t kMaxBatch = 32;

// Every member's signature on one list of record hashes.
struct Certificate {
  std::vector<Digest> records;
  std::vector<Signature> signatures;
};
// What a member signs with its identity key.
Bytes vote_text(const std::vector<Digest>& records);
bool signed_by(const IdentityKey& key, ByteView text, const Signature& signature);

// Trust it only after verify().
struct CertifiedRecord {
  Record record;
  Digest hash{};  // hash_of(record)
  std::shared_ptr<const Certificate> certificate;
};

// Throws Abort unless the record was made under `members`, fits their shape and is certified by all
// of them. The caller finds `members` by Record::group or by the version's generation.
void verify(const CertifiedRecord& certified, const Membership& members);
// The same for many, checking a certificate that neighbours share only once. `find` returns null
// for a group file that it does not know.
using FindMembership = std::function<MembershipPtr(const Digest& group)>;
void verify(std::span<const CertifiedRecord> list, const FindMembership& find);

void write(CborWriter& out, const CertifiedRecord& certified);
CertifiedRecord read_certified_record(CborReader& in);
// A certificate that neighbours share is written once.
void write(CborWriter& out, std::span<const CertifiedRecord> list);
std::vector<CertifiedRecord> read_certified_records(CborReader& in, std::size_t at_most = SIZE_MAX);

}  // namespace qhsm::threshold
