#include "base/bytes.hpp"

#include <sodium/utils.h>

#include <algorithm>
#include <bit>

namespace qhsm {

Bytes concat(std::initializer_list<ByteView> parts) {
  std::size_t size = 0;
  for (const ByteView part : parts) size += part.size();
  Bytes joined(size);
  auto end = joined.begin();
  for (const ByteView part : parts) end = std::ranges::copy(part, end).out;
  return joined;
}

ByteView without_leading_zeros(ByteView number) {
  return {std::ranges::find_if(number, [](std::uint8_t byte) { return byte != 0; }), number.end()};
}

std::size_t bit_length(ByteView number) {
  const ByteView digits = without_leading_zeros(number);
  return digits.empty() ? 0 : 8 * (digits.size() - 1) + std::bit_width(digits.front());
}

std::string to_hex(ByteView view) {
  std::string hex(2 * view.size(), '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, view.data(), view.size());
  return hex;
}

std::optional<Bytes> from_hex(std::string_view hex) {
  Bytes bytes(hex.size() / 2);
  if (hex.empty()) return bytes;
  if (bytes.empty() || sodium_hex2bin(bytes.data(), bytes.size(), hex.data(), hex.size(), nullptr,
                                      nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace qhsm
