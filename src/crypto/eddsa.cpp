#include "crypto/eddsa.hpp"

#include <sodium/crypto_core_ed25519.h>
#include <sodium/crypto_scalarmult_ed25519.h>
#include <sodium/crypto_sign_ed25519.h>

#include <algorithm>

#include "crypto/curve448.hpp"
#include "crypto/hash.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kSize = 32;
using Scalar = SecretArray<kSize>;
using Point = std::array<std::uint8_t, kSize>;

bool is_plain(const SignInput& input) { return input.context.empty() && !input.prehashed; }

void check_variant(const PublicKey& key, const SignInput& input) {
  require(key.curve == Curve::ed25519 || is_plain(input), CKR_MECHANISM_PARAM_INVALID,
          "Ed448 is offered only with no context and no prehash");
  require(input.context.size() <= 255, CKR_MECHANISM_PARAM_INVALID,
          "an EdDSA context has at most 255 bytes");
}

Scalar reduced(ByteView wide) {
  Scalar scalar;
  crypto_core_ed25519_scalar_reduce(scalar.expose_for_write().data(), wide.data());
  return scalar;
}

// SHA-512(dom2 || parts || message), as a scalar.
Scalar hash_to_scalar(const SignInput& input, std::initializer_list<ByteView> parts) {
  Hasher hasher(Hash::sha512);
  if (!is_plain(input)) {
    const std::uint8_t flags[] = {input.prehashed, static_cast<std::uint8_t>(input.context.size())};
    hasher.update(bytes_of("SigEd25519 no Ed25519 collisions")).update(flags).update(input.context);
  }
  for (const ByteView part : parts) hasher.update(part);
  SecretArray<2 * kSize> wide;
  return reduced(hasher.update(input.data).finish(wide.expose_for_write()));
}

// Section 5.1.6. libsodium's own signer takes neither a context nor a finished prehash.
void ed25519_sign(ByteView value, ByteView seed, const SignInput& input, MutableBytes signature) {
  SecretArray<2 * kSize> expanded;
  const MutableBytes key = digest(Hash::sha512, seed, expanded.expose_for_write()).first(kSize);
  key.front() &= 0xf8;
  key.back() = (key.back() & 0x7f) | 0x40;

  const Scalar nonce = hash_to_scalar(input, {expanded.expose().last<kSize>()});
  Point commitment;
  require(crypto_scalarmult_ed25519_base_noclamp(commitment.data(), nonce.expose().data()) == 0,
          CKR_FUNCTION_FAILED, "the Ed25519 nonce is zero");
  const Scalar challenge = hash_to_scalar(input, {commitment, value});
  Scalar product;
  crypto_core_ed25519_scalar_mul(product.expose_for_write().data(), challenge.expose().data(),
                                 key.data());
  std::ranges::copy(commitment, signature.begin());
  crypto_core_ed25519_scalar_add(&signature[kSize], product.expose().data(), nonce.expose().data());
}

// Section 5.1.7, as libsodium checks a plain signature: S is reduced, and R = [S]B - [k]A.
bool ed25519_verify_variant(ByteView value, const SignInput& input, ByteView signature) {
  const ByteView commitment = signature.first(kSize), response = signature.last(kSize);
  std::array<std::uint8_t, 2 * kSize> wide{};
  std::ranges::copy(response, wide.begin());
  const Scalar challenge = hash_to_scalar(input, {commitment, value});
  Point left, right, difference;
  return same_bytes(reduced(wide).expose(), response) &&
         crypto_scalarmult_ed25519_base_noclamp(left.data(), response.data()) == 0 &&
         crypto_scalarmult_ed25519_noclamp(right.data(), challenge.expose().data(), value.data()) ==
             0 &&
         crypto_core_ed25519_sub(difference.data(), left.data(), right.data()) == 0 &&
         same_bytes(difference, commitment);
}

}  // namespace

void eddsa_sign(const PublicKey& key, ByteView seed, const SignInput& input,
                MutableBytes signature) {
  check_variant(key, input);
  // The input is hashed twice. If it changed in between, as a mapped file can, one nonce would meet
  // two challenges, and that reveals the key.
  const Bytes message = to_bytes(input.data), context = to_bytes(input.context);
  if (key.curve == Curve::ed448) return ed448_sign(seed, key.value, message, signature);
  ed25519_sign(key.value, seed, {message, context, input.prehashed}, signature);
}

bool eddsa_verify(const PublicKey& key, const SignInput& input, ByteView signature) {
  check_variant(key, input);
  if (signature.size() != 2 * key.value.size()) return false;
  if (key.curve == Curve::ed448) return ed448_verify(key.value, input.data, signature);
  if (!is_plain(input)) return ed25519_verify_variant(key.value, input, signature);
  return crypto_sign_ed25519_verify_detached(signature.data(), input.data.data(), input.data.size(),
                                             key.value.data()) == 0;
}

}  // namespace qhsm
