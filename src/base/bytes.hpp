// Bytes that are not secret. Secrets have their own type, in secret.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace qhsm {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

inline Bytes to_bytes(ByteView view) { return {view.begin(), view.end()}; }
inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view text_of(ByteView view) {
  return {reinterpret_cast<const char*>(view.data()), view.size()};
}

// Stops at the first difference: for public values only.
inline bool same_bytes(ByteView a, ByteView b) { return text_of(a) == text_of(b); }

Bytes concat(std::initializer_list<ByteView> parts);

// For public big-endian integers.
ByteView without_leading_zeros(ByteView number);
std::size_t bit_length(ByteView number);

std::string to_hex(ByteView view);
// Takes either letter case. Empty if `hex` is not whole bytes of hex digits.
std::optional<Bytes> from_hex(std::string_view hex);

}  // namespace qhsm
