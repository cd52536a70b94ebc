#include "object/secret_key_types.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kLongest = 65536;

constexpr SecretKeyType kTypes[] = {
    {CKK_AES, 16, 8, 32, true},
    {CKK_DES2, 16, 1, 16, true, true},
    {CKK_DES3, 24, 1, 24, true, true},
    {CKK_CHACHA20, 32, 1, 32, true},
    {CKK_GENERIC_SECRET, 1, 1, kLongest},
    {CKK_HKDF, 1, 1, kLongest},
    {CKK_MD5_HMAC, 1, 1, kLongest},
    {CKK_SHA_1_HMAC, 1, 1, kLongest},
    {CKK_SHA224_HMAC, 1, 1, kLongest},
    {CKK_SHA256_HMAC, 1, 1, kLongest},
    {CKK_SHA384_HMAC, 1, 1, kLongest},
    {CKK_SHA512_HMAC, 1, 1, kLongest},
    {CKK_SHA512_224_HMAC, 1, 1, kLongest},
    {CKK_SHA512_256_HMAC, 1, 1, kLongest},
    {CKK_SHA3_224_HMAC, 1, 1, kLongest},
    {CKK_SHA3_256_HMAC, 1, 1, kLongest},
    {CKK_SHA3_384_HMAC, 1, 1, kLongest},
    {CKK_SHA3_512_HMAC, 1, 1, kLongest},
};

}  // namespace

const SecretKeyType& secret_key_type(CK_KEY_TYPE type) {
  const auto* row = std::ranges::find(kTypes, type, &SecretKeyType::type);
  require(row != std::end(kTypes), CKR_ATTRIBUTE_VALUE_INVALID, "no such type of secret key");
  return *row;
}

void set_odd_parity(MutableBytes key) {
  for (std::uint8_t& byte : key) {
    unsigned folded = byte ^ (byte >> 4U);
    folded ^= folded >> 2U;
    folded ^= folded >> 1U;
    byte ^= static_cast<std::uint8_t>(~folded & 1U);
  }
}

}  // namespace qhsm
