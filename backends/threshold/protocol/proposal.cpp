#include "threshold/protocol/proposal.hpp"

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {
namespace {

Dealer read_dealer(CborReader& in) {
  in.array_of(2);
  return {static_cast<NodeId>(in.uint(kMaxNodes)), read_signing_key(in)};
}

void check_fields(const Proposal& proposal) {
  const auto& parents = proposal.parents;
  insist(proposal.key.has_value() == proposal.creates() &&
             proposal.dealers.empty() != proposal.moves() &&
             parents.empty() != (proposal.moves() || proposal.kind == Ceremony::refresh) &&
             (proposal.order.empty() || !proposal.creates()),
         Check::malformed);
  for (const CertifiedRecord& parent : parents) {
    const auto same_item = [&](const auto& other) { return other.record.id == parent.record.id; };
    insist(std::ranges::count_if(parents, same_item) == 1, Check::malformed);
  }
  if (proposal.kind == Ceremony::import) {
    insist(proposal.key->scale.size() <= 8, Check::malformed);  // It is n!, and an exponent below.
    check_key_record(*proposal.key);
  }
  if (proposal.kind == Ceremony::generate) {
    const KeyRecord& key = *proposal.key;
    insist(key.public_key.type != KeyType::rsa, Check::unusable_key);
    insist(key.public_key.value.empty() && key.commitments.empty() && key.scale.empty() &&
               key.coefficient_bits == 0,
           Check::malformed);
  }
}

}  // namespace

NodeSet numbers_of(const std::vector<Dealer>& dealers) {
  NodeSet numbers;
  for (const Dealer& dealer : dealers) numbers.push_back(dealer.number);
  return numbers;
}

Bytes encode(const Proposal& proposal) {
  CborWriter out;
  write(out.array(8).uint(static_cast<unsigned>(proposal.kind)), proposal.version);
  write(out.bytes(proposal.group).bytes(proposal.nonce), proposal.parents);
  out.array(proposal.dealers.size());
  for (const Dealer& dealer : proposal.dealers) {
    out.array(2).uint(dealer.number).bytes(dealer.holder);
  }
  out.array(proposal.key ? 1 : 0);
  if (proposal.key) write(out, *proposal.key);
  return out.bytes(proposal.order).to_bytes();
}

Proposal decode_proposal(ByteView encoded) {
  CborReader in(encoded);
  in.array_of(8);
  Proposal proposal{static_cast<Ceremony>(in.uint(static_cast<unsigned>(Ceremony::restore))),
                    read_version(in),
                    read_hash(in),
                    read_exactly<16>(in),
                    read_certified_records(in, kMaxBatch),
                    read_up_to(kMaxNodes, in, read_dealer)};
  for (KeyRecord& key : read_up_to(1, in, read_key_outline)) proposal.key = std::move(key);
  proposal.order = read_byte_string(in);
  in.finish();
  check_fields(proposal);
  return proposal;
}

Digest proposal_hash(ByteView encoded) {
  return sha512(labelled("qhsm proposal", 1).bytes(encoded).view());
}

SecretBytes encode(const CreationRequest& request) {
  return CborWriter().array(2).bytes(request.proposal).bytes(request.share).take_secret();
}

CreationRequest decode_creation_request(ByteView encoded) {
  CborReader in(encoded);
  in.array_of(2);
  const CreationRequest request{in.bytes(), in.bytes()};
  in.finish();
  return request;
}

}  // namespace qhsm::threshold
