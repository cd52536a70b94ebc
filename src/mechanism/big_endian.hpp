#pragma once

#include <array>
#include <cstdint>

namespace qhsm {

// The low `Size` bytes of `number`, or all of it after zeros.
template <std::size_t Size>
std::array<std::uint8_t, Size> big_endian(std::uint64_t number) {
  std::array<std::uint8_t, Size> bytes;
  for (std::size_t i = Size; i-- > 0; number >>= 8U) bytes[i] = static_cast<std::uint8_t>(number);
  return bytes;
}

}  // namespace qhsm
