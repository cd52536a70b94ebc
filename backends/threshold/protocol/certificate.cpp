#include "threshold/protocol/certificate.hpp"

#include <sodium.h>

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/epoch.hpp"

namespace qhsm::threshold {
namespace {

using CertificatePtr = std::shared_ptr<const Certificate>;

void write_certificate(CborWriter& out, const Certificate& certificate) {
  write_byte_strings(out.array(2), certificate.records);
  write_byte_strings(out, certificate.signatures);
}

CertificatePtr read_certificate(CborReader& in) {
  in.array_of(2);
  return std::make_shared<const Certificate>(Certificate{
      read_up_to(kMaxBatch, in, read_hash), read_up_to(kMaxNodes, in, read_exactly<64>)});
}

CertifiedRecord read_uncertified(CborReader& in) {
  CertifiedRecord certified{read_record(in)};
  certified.hash = hash_of(certified.record);
  return certified;
}

void check_listed(const CertifiedRecord& certified, const Membership& members) {
  const Record& record = certified.record;
  insist(record.group == members.hash && record.version.generation == members.generation,
         Check::unknown_group);
  if (record.is_key()) {
    insist(record.key().k() == members.k, Check::commitment_count);
  } else {
    insist(record.id == members.committee() && record.epoch().epoch_keys.size() == members.n() &&
               record.epoch().seed_hashes.size() == seed_set_count(members),
           Check::malformed);
  }
  insist(certified.certificate && certified.hash == hash_of(record) &&
             contains(certified.certificate->records, certified.hash),
         Check::certificate);
}

void check_signatures(const Certificate& certificate, const Membership& members) {
  insist(certificate.signatures.size() == members.n(), Check::certificate);
  const Bytes text = vote_text(certificate.records);
  for (std::size_t i = 0; i < members.nodes.size(); ++i) {
    insist(signed_by(members.nodes[i], text, certificate.signatures[i]), Check::certificate);
  }
}

// A made-up RSA record can cost most of a second here, so this comes after the signatures.
void check_contents(const Record& record) {
  if (record.is_key()) return check_key_record(record.key());
  for (const IdentityKey& key : record.epoch().epoch_keys) {
    Point::decode(PrimeGroup::of(Curve::ed25519), key);
  }
}

}  // namespace

Bytes vote_text(const std::vector<Digest>& records) {
  CborWriter text = labelled("qhsm certificate", 1);
  write_byte_strings(text, records);
  return text.to_bytes();
}

bool signed_by(const IdentityKey& key, ByteView text, const Signature& signature) {
  return crypto_sign_verify_detached(signature.data(), text.data(), text.size(), key.data()) == 0;
}

void verify(const CertifiedRecord& certified, const Membership& members) {
  check_listed(certified, members);
  check_signatures(*certified.certificate, members);
  check_contents(certified.record);
}

void verify(std::span<const CertifiedRecord> list, const FindMembership& find) {
  const CertifiedRecord* previous = nullptr;
  for (const CertifiedRecord& certified : list) {
    const MembershipPtr members = find(certified.record.group);
    insist(members != nullptr, Check::unknown_group);
    check_listed(certified, *members);
    if (previous == nullptr || previous->certificate != certified.certificate ||
        previous->record.group != certified.record.group) {
      check_signatures(*certified.certificate, *members);
    }
    check_contents(certified.record);
    previous = &certified;
  }
}

void write(CborWriter& out, const CertifiedRecord& certified) {
  write(out.array(2), certified.record);
  write_certificate(out, *certified.certificate);
}

CertifiedRecord read_certified_record(CborReader& in) {
  in.array_of(2);
  CertifiedRecord certified = read_uncertified(in);
  certified.certificate = read_certificate(in);
  return certified;
}

void write(CborWriter& out, std::span<const CertifiedRecord> list) {
  out.array(list.size());
  const Certificate* previous = nullptr;
  for (const CertifiedRecord& certified : list) {
    const Certificate& certificate = *certified.certificate;
    // Compared by value, so that the encoding does not depend on how they are held in memory.
    const bool repeats = previous != nullptr && previous->records == certificate.records &&
                         previous->signatures == certificate.signatures;
    write(out.array(repeats ? 1 : 2), certified.record);
    if (!repeats) write_certificate(out, certificate);
    previous = &certificate;
  }
}

std::vector<CertifiedRecord> read_certified_records(CborReader& in, std::size_t at_most) {
  const std::size_t count = in.array();
  insist(count <= at_most, Check::malformed);
  std::vector<CertifiedRecord> list;
  while (list.size() < count) {
    const std::size_t fields = in.array();
    insist(fields == 2 || (fields == 1 && !list.empty()), Check::malformed);
    CertifiedRecord certified = read_uncertified(in);
    certified.certificate = fields == 2 ? read_certificate(in) : list.back().certificate;
    list.push_back(std::move(certified));
  }
  return list;
}

}  // namespace qhsm::threshold
