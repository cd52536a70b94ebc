// The envelope of every message: [version, kind, tag, generation, body]. A request's type names its
// Reply; any request may get a Refusal instead. Replies may come in any order.
#pragma once

#include "threshold/wire/codec.hpp"
#include "threshold/wire/identity.hpp"

namespace qhsm::wire {

inline constexpr unsigned kWireVersion = 1;

// The numbers are sent: add to the end only.
enum class Kind : std::uint8_t {
  reply,
  refusal,
  get_status,
  get_group_files,
  offer_group_files,
  submit_order,
  get_backup,
  load_backup,
  read_audit,
  get_epoch,
  get_record,
  offer_records,
  create_key,
  note_key,
  list_keys,
  rsa_share,
  ecdsa_share,
  frost_commit,
  frost_sign,
  ecdh_share,
  generate_whole,
  import_whole,
  use_whole,
  prove_epoch,
  ceremony,
  signer_round,
  gossip,
  last = gossip,
};

// Chosen by whoever asks, and repeated in the answer.
using Tag = std::uint64_t;

struct Envelope {
  Kind kind = Kind::reply;
  Tag tag = 0;
  std::uint64_t generation = 0;  // The newest that the sender has. Nodes ignore a client's.
  CborReader body;               // Points into the message.
};

// Throws MalformedCbor, also for another version.
Envelope open_envelope(ByteView message);

template <class Body>
Body read_body(Envelope envelope) {
  Body body{};
  get(envelope.body, body);
  envelope.body.finish();
  return body;
}

template <class Body>
SecretBytes encode(Kind kind, Tag tag, std::uint64_t generation, const Body& body) {
  CborWriter out;
  put_array(out, kWireVersion, kind, tag, generation, body);
  return out.take_secret();
}

template <class Request>
SecretBytes encode_request(Tag tag, const Request& request) {
  return encode(Request::kKind, tag, 0, request);
}

struct Done {
  static auto fields(auto&) { return std::tie(); }
};

// The numbers are sent: add to the end only.
enum class Reason : std::uint8_t {
  invalid,      // The request fails a check, and would fail it anywhere.
  not_granted,  // Includes a use that the key was not made for.
  unknown_key,
  retired,
  over_quota,
  busy,    // Try again, or try another node.
  stale,   // The node serves other versions than the request named, and sends them.
  failed,  // A ceremony, an ECDSA run, the disk or the node's own backend.
  last = failed,
};
std::string_view name_of(Reason reason);

struct Refusal {
  Reason reason = Reason::invalid;
  std::string text;      // From another machine: pass it through printable().
  std::uint32_t rv = 0;  // The code of the Error behind it, if there was one.
  std::vector<threshold::CertifiedRecord> records;

  static auto fields(auto& m) { return std::tie(m.reason, m.text, m.rv, m.records); }
};

}  // namespace qhsm::wire
