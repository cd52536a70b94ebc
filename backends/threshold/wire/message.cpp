#include "threshold/wire/message.hpp"

namespace qhsm::wire {

Envelope open_envelope(ByteView message) {
  Envelope envelope{.body = CborReader(message)};
  CborReader& in = envelope.body;
  // Every version starts with its number, whatever follows.
  const std::size_t count = in.array();
  if (count == 0 || in.uint() != kWireVersion) {
    throw MalformedCbor("the peer speaks another version of the wire format");
  }
  if (count != 5) throw MalformedCbor("malformed data: an envelope has the wrong length");
  get(in, envelope.kind);
  get(in, envelope.tag);
  get(in, envelope.generation);
  return envelope;
}

std::string_view name_of(Reason reason) {
  static constexpr std::array kNames{"invalid",    "not_granted", "unknown_key", "retired",
                                     "over_quota", "busy",        "stale",       "failed"};
  static_assert(kNames.size() == static_cast<std::size_t>(Reason::last) + 1);
  return kNames.at(static_cast<std::size_t>(reason));
}

}  // namespace qhsm::wire
