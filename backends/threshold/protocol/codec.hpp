// Small helpers for this folder's encodings.
#pragma once

#include <algorithm>

#include "crypto/hash.hpp"
#include "threshold/protocol/abort.hpp"

namespace qhsm::threshold {

// Starts the input of a hash, PRF or signature: an array of the label and `fields` more items.
inline CborWriter labelled(std::string_view label, std::size_t fields) {
  CborWriter out;
  out.array(fields + 1).text(label);
  return out;
}

inline Digest sha512(ByteView input) {
  Digest out;
  digest(Hash::sha512, input, out);
  return out;
}

template <std::size_t Size>
std::array<std::uint8_t, Size> read_exactly(CborReader& in) {
  std::array<std::uint8_t, Size> out;
  std::ranges::copy(in.bytes_of_size(Size), out.begin());
  return out;
}
inline Digest read_hash(CborReader& in) { return read_exactly<64>(in); }
inline IdentityKey read_signing_key(CborReader& in) { return read_exactly<32>(in); }
inline Bytes read_byte_string(CborReader& in) { return to_bytes(in.bytes()); }

template <class Read>
auto read_up_to(std::size_t at_most, CborReader& in, Read read) {
  const std::size_t count = in.array();
  insist(count <= at_most, Check::malformed);
  std::vector<decltype(read(in))> list;
  list.reserve(count);
  while (list.size() < count) list.push_back(read(in));
  return list;
}

void write_byte_strings(CborWriter& out, const auto& list) {
  out.array(list.size());
  for (const auto& bytes : list) out.bytes(bytes);
}

bool contains(const auto& list, const auto& value) {
  return std::ranges::find(list, value) != list.end();
}

}  // namespace qhsm::threshold
