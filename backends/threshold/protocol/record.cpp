#include "threshold/protocol/record.hpp"

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/epoch.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::uint64_t kRecordFormat = 1;

bool is_splittable_type(const PublicKey& key) {
  if (!key.order.empty() || !key.base.empty()) return false;
  if (key.type == KeyType::rsa) return key.curve == Curve::none && key.value.empty();
  if (!key.modulus.empty() || !key.exponent.empty()) return false;
  if (key.type == KeyType::ec) return key.curve == Curve::p256 || key.curve == Curve::p384;
  return key.type == KeyType::edwards && key.curve == Curve::ed25519;
}

EpochRecord read_epoch(CborReader& in) {
  in.array_of(2);
  return {read_up_to(kMaxNodes, in, read_signing_key), read_up_to(kMaxSeedSets, in, read_hash)};
}

}  // namespace

const KeyRecord& Record::key() const {
  insist(is_key(), Check::malformed);
  return std::get<KeyRecord>(body);
}

const EpochRecord& Record::epoch() const {
  insist(!is_key(), Check::malformed);
  return std::get<EpochRecord>(body);
}

Digest hash_of(const Record& record) {
  CborWriter input = labelled("qhsm record", 1);
  write(input, record);
  return sha512(input.view());
}

void write(CborWriter& out, const Version& version) {
  out.array(2).uint(version.generation).uint(version.time);
}

Version read_version(CborReader& in) {
  in.array_of(2);
  return {in.uint(), in.uint(INT64_MAX)};
}

void write(CborWriter& out, const KeyRecord& key) {
  out.array(6).bytes(key.owner);
  out.array(4).boolean(key.uses.sign).boolean(key.uses.decrypt).boolean(key.uses.agree);
  out.boolean(key.uses.temporary);
  write(out, key.public_key);
  write_byte_strings(out, key.commitments);
  out.bytes(key.scale).uint(key.coefficient_bits);
}

KeyRecord read_key_outline(CborReader& in) {
  in.array_of(6);
  KeyRecord key;
  key.owner = read_signing_key(in);
  in.array_of(4);
  key.uses = {in.boolean(), in.boolean(), in.boolean(), in.boolean()};
  key.public_key = read_public_key(in);
  key.commitments = read_up_to(kMaxNodes, in, read_byte_string);
  key.scale = read_byte_string(in);
  key.coefficient_bits = static_cast<unsigned>(in.uint(kMaxShareBits));
  insist(is_splittable_type(key.public_key), Check::unusable_key);
  return key;
}

void check_key_record(const KeyRecord& key) {
  insist(key.k() >= 2, Check::commitment_count);
  if (key.public_key.type == KeyType::rsa) {
    insist(rsa_objection(key.public_key) == nullptr, Check::unusable_key);
    insist(key.share_bits() <= kMaxShareBits, Check::share_too_wide);
    insist(!key.scale.empty() && key.scale.front() != 0 &&
               bit_length(key.scale) + bit_length(key.public_key.modulus) < key.coefficient_bits,
           Check::malformed);
  } else {
    insist(key.scale.empty() && key.coefficient_bits == 0, Check::malformed);
  }
  const auto group = dealing_group(key, key.k());
  for (const Bytes& commitment : key.commitments) group->check_element(commitment, 0);
  insist(key.commitments.front() == group->public_constant(), Check::constant_term);
}

void write(CborWriter& out, const Record& record) {
  out.array(6).uint(kRecordFormat).bytes(record.id);
  write(out, record.version);
  out.bytes(record.group).boolean(record.is_key());
  if (record.is_key()) {
    write(out, record.key());
  } else {
    write_byte_strings(out.array(2), record.epoch().epoch_keys);
    write_byte_strings(out, record.epoch().seed_hashes);
  }
}

Record read_record(CborReader& in) {
  in.array_of(6);
  if (in.uint() != kRecordFormat) throw MalformedCbor("a record was written by a later release");
  Record record{read_hash(in), read_version(in), read_hash(in)};
  if (in.boolean()) {
    record.body = read_key_outline(in);
    insist(record.key().k() >= 2, Check::commitment_count);
  } else {
    record.body = read_epoch(in);
  }
  return record;
}

}  // namespace qhsm::threshold
