// Reading a caller's mechanism parameter. Every fault in it is CKR_MECHANISM_PARAM_INVALID.
#pragma once

#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace qhsm {

// For labels, salts, associated data and the like.
inline constexpr std::size_t kMaxParameterString = std::size_t{16} << 20;

inline void require_parameter(bool holds, const char* why) {
  require(holds, CKR_MECHANISM_PARAM_INVALID, why);
}

inline void require_no_parameter(ByteView parameter) {
  require_parameter(parameter.empty(), "the mechanism takes no parameter");
}

// A copy, since the caller's may be misaligned.
template <class Block>
Block parameter_as(ByteView parameter) {
  require_parameter(parameter.size() == sizeof(Block),
                    "the mechanism's parameter is missing or has the wrong length");
  Block block;
  std::memcpy(&block, parameter.data(), sizeof block);
  return block;
}

// The string that a pointer and a length in a parameter describe.
inline MutableBytes string_at(void* data, CK_ULONG size) {
  require_parameter(data != nullptr || size == 0, "a mechanism's parameter has a null pointer");
  require_parameter(size <= kMaxParameterString, "a string in a parameter is longer than 16 MiB");
  return {static_cast<std::uint8_t*>(data), size};
}

// A KDF hashes this string again for each block that it gives, so its limit is lower.
inline ByteView kdf_info_at(void* data, CK_ULONG size) {
  require_parameter(size <= 65536, "a KDF's information is longer than 64 KiB");
  return string_at(data, size);
}

// For a CK_KEY_DERIVATION_STRING_DATA.
inline ByteView derivation_string(ByteView parameter) {
  const auto block = parameter_as<CK_KEY_DERIVATION_STRING_DATA>(parameter);
  return string_at(block.pData, block.ulLen);
}

}  // namespace qhsm
