#include "mechanism/nonce.hpp"

#include "crypto/hedge.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// All of CCM's shortest nonce.
constexpr std::size_t kLeastRandomBits = 56;

void replace_low_bits(MutableBytes nonce, ByteView source, std::size_t bits) {
  for (std::size_t i = nonce.size(); bits != 0; bits -= std::min<std::size_t>(bits, 8)) {
    --i;
    const unsigned mask = bits >= 8 ? 0xffU : (1U << bits) - 1;
    nonce[i] = static_cast<std::uint8_t>((nonce[i] & ~mask) | (source[i] & mask));
  }
}

}  // namespace

void fill_nonce(const NonceRequest& request, const Key& key, ByteView associated,
                ByteView plaintext) {
  if (request.generator == CKG_NO_GENERATE) return;
  // The specification's counters start at zero, so they would repeat wherever the key's value is
  // used again: in another process, after a restore, or as a copied, unwrapped or derived key.
  require_parameter(request.generator == CKG_GENERATE || request.generator == CKG_GENERATE_RANDOM,
                    "the token generates only random nonces, since a counter's could repeat: use "
                    "CKG_GENERATE, or count them yourself with CKG_NO_GENERATE");
  const std::size_t bits = 8 * request.nonce.size();
  const std::size_t free_bits = bits - std::min<std::size_t>(request.fixed_bits, bits);
  require_parameter(free_bits >= kLeastRandomBits, "a random nonce needs 56 free bits or more");
  // SP 800-38D keeps the chance of a repeat below 2^-32.
  require_parameter(key.nonces_drawn++ >> std::min<std::size_t>((free_bits - 32) / 2, 32) == 0,
                    "more random nonces could repeat: change the key, or leave more bits free");
  Bytes random(request.nonce.size());
  hedge("aead nonce", Unshielded(key.secret).expose(), {associated, plaintext}, random);
  replace_low_bits(request.nonce, random, free_bits);
}

}  // namespace qhsm
