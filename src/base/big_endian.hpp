#pragma once

#include <array>

#include "base/bytes.hpp"

namespace qhsm {

// The low `Size` bytes of `number`, or all of it after zeros.
template <std::size_t Size = 8>
std::array<std::uint8_t, Size> big_endian(std::uint64_t number) {
  std::array<std::uint8_t, Size> bytes;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < Size; ++i, number >>= 8U) {
    bytes[Size - 1 - i] = static_cast<std::uint8_t>(number);
  }
  return bytes;
}

// Reads the first eight bytes.
inline std::uint64_t from_big_endian(ByteView bytes) {
  std::uint64_t number = 0;
#pragma GCC unroll 8
  for (const std::uint8_t byte : bytes.first<8>()) number = number << 8U | byte;
  return number;
}

}  // namespace qhsm
