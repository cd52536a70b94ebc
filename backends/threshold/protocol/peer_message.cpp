#include "threshold/protocol/peer_message.hpp"

#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/epoch.hpp"

namespace qhsm::threshold {
namespace {

void write_body(CborWriter& out, const ProposeMessage& message) { out.bytes(message.proposal); }

void write_body(CborWriter& out, const DealMessage& message) {
  out.array(2).bytes(message.proposal).array(message.dealings.size());
  for (const Dealing& dealing : message.dealings) {
    write_byte_strings(out.array(3), dealing.commitments);
    out.bytes(dealing.value.expose()).bytes(dealing.attachment);
  }
}

void write_body(CborWriter& out, const VoteMessage& message) {
  out.array(3).bytes(message.proposal).bytes(message.list).bytes(message.signature);
}

void write_body(CborWriter& out, const ObjectMessage& message) {
  const Objection& objection = message.objection;
  out.array(5).bytes(message.proposal).uint(static_cast<unsigned>(objection.check));
  out.array(objection.accused ? 1 : 0);
  if (objection.accused) out.bytes(*objection.accused);
  write_byte_strings(out, objection.items);
  write(out, objection.joined);
}

void write_body(CborWriter& out, const AskMessage& message) {
  out.array(message.held.size());
  for (const auto& [id, version] : message.held) write(out.array(2).bytes(id), version);
}

void write_body(CborWriter& out, const RecordsMessage& message) { write(out, message.records); }

Dealing read_dealing(CborReader& in) {
  in.array_of(3);
  return {read_up_to(kMaxSeedSets, in, read_byte_string), SecretBytes(in.bytes()),
          read_byte_string(in)};
}

Objection read_objection(CborReader& in) {
  Objection objection{static_cast<Check>(in.uint(static_cast<unsigned>(kLastCheck)))};
  for (const IdentityKey& key : read_up_to(1, in, read_signing_key)) objection.accused = key;
  objection.items = read_up_to(kMaxBatch, in, read_hash);
  objection.joined = read_version(in);
  return objection;
}

std::pair<ItemId, Version> read_held(CborReader& in) {
  in.array_of(2);
  return {read_hash(in), read_version(in)};
}

CeremonyMessage read_body(CborReader& in) {
  switch (in.uint()) {
    case 0:
      return ProposeMessage{read_byte_string(in)};
    case 1:
      in.array_of(2);
      return DealMessage{read_hash(in), read_up_to(kMaxBatch, in, read_dealing)};
    case 2:
      in.array_of(3);
      return VoteMessage{read_hash(in), read_hash(in), read_exactly<64>(in)};
    case 3:
      in.array_of(5);
      return ObjectMessage{read_hash(in), read_objection(in)};
    case 4:
      return AskMessage{read_up_to(kMaxAsked, in, read_held)};
    case 5:
      return RecordsMessage{read_certified_records(in, kMaxAsked)};
    default:
      throw Abort(Check::malformed);
  }
}

}  // namespace

SecretBytes encode(const CeremonyMessage& message) {
  CborWriter out;
  out.array(2).uint(message.index());
  std::visit([&](const auto& body) { write_body(out, body); }, message);
  return out.take_secret();
}

CeremonyMessage decode_ceremony_message(ByteView encoded) {
  CborReader in(encoded);
  in.array_of(2);
  CeremonyMessage message = read_body(in);
  in.finish();
  return message;
}

const Digest& proposal_of(const CeremonyMessage& message) {
  if (const auto* dealing = std::get_if<DealMessage>(&message)) return dealing->proposal;
  if (const auto* vote = std::get_if<VoteMessage>(&message)) return vote->proposal;
  return std::get<ObjectMessage>(message).proposal;
}

}  // namespace qhsm::threshold
