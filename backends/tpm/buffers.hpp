// Between our bytes and the TPM's structures.
#pragma once

#include <tss2/tss2_mu.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/secret.hpp"

namespace qhsm::tpm {

// Of SHA-256, the only hash used, and also of a P-256 coordinate.
inline constexpr std::size_t kDigestSize = TPM2_SHA256_DIGEST_SIZE;

// For any TPM2B that holds plain bytes.
ByteView view_of(const auto& sized) {
  const auto& [size, buffer] = sized;
  return {buffer, size};
}

void assign(auto& sized, ByteView bytes) {
  auto& [size, buffer] = sized;
  require(bytes.size() <= sizeof buffer, CKR_DEVICE_ERROR, "a value is too long for the TPM");
  std::ranges::copy(bytes, buffer);
  size = static_cast<std::uint16_t>(bytes.size());
}

template <class Sized>
Sized sized(ByteView bytes) {
  Sized result{};
  assign(result, bytes);
  return result;
}

// A TPM structure that holds a secret.
template <class Structure>
struct Wiped : Structure {
  Wiped() : Structure{} {}
  Wiped(const Wiped&) = delete;
  Wiped& operator=(const Wiped&) = delete;
  ~Wiped() { wipe(static_cast<Structure*>(this), sizeof(Structure)); }
};

// With a Tss2_MU function.
template <class Structure>
SecretBytes marshal(TSS2_RC (*function)(const Structure*, std::uint8_t*, std::size_t, std::size_t*),
                    const std::type_identity_t<Structure>& structure) {
  SecretBytes bytes(sizeof structure);
  std::size_t size = 0;
  require(function(&structure, bytes.expose_for_write().data(), bytes.size(), &size) == 0,
          CKR_DEVICE_ERROR, "cannot encode a TPM structure");
  bytes.resize(size);
  return bytes;
}

inline std::array<std::uint8_t, 4> word(std::uint32_t number) {
  std::array<std::uint8_t, 4> bytes{};
  Tss2_MU_UINT32_Marshal(number, bytes.data(), bytes.size(), nullptr);
  return bytes;
}

// Fills `out` with a big-endian number, which a TPM may give without its leading zeros.
inline void write_padded(ByteView number, MutableBytes out) {
  require(number.size() <= out.size(), CKR_DEVICE_ERROR, "the TPM gave too long a number");
  std::ranges::fill(out, 0);
  std::ranges::copy(number, out.last(number.size()).begin());
}

}  // namespace qhsm::tpm
