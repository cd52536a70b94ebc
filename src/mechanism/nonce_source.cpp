#include "mechanism/nonce_source.hpp"

#include "crypto/hedge.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// All of CCM's shortest nonce.
constexpr std::size_t kLeastRandomBits = 56;
constexpr std::size_t kMaxCountingOperations = 100000;

void replace_low_bits(MutableBytes nonce, ByteView source, std::size_t bits) {
  for (std::size_t i = nonce.size(); bits != 0; bits -= std::min<std::size_t>(bits, 8)) {
    --i;
    const unsigned mask = bits >= 8 ? 0xffU : (1U << bits) - 1;
    nonce[i] = static_cast<std::uint8_t>((nonce[i] & ~mask) | (source[i] & mask));
  }
}

// Counters start at zero, so two operations with the same fixed bits would share their nonces.
void claim_start(NonceHistory& history, ByteView first) {
  const std::lock_guard lock(history.mutex);
  require_parameter(history.counted_from.size() < kMaxCountingOperations,
                    "100,000 operations have counted nonces under this key: change it");
  require_parameter(history.counted_from.insert(to_bytes(first)).second,
                    "an earlier operation has counted from this nonce: change its fixed bits");
}

}  // namespace

Bytes NonceSource::next_count(const NonceRequest& request, std::size_t free_bits) {
  require(process_ == fork_generation(), CKR_FUNCTION_FAILED,
          "a forked child would repeat its parent's nonces: begin the operation again");
  require_parameter(counter_ >> std::min<std::size_t>(free_bits, 63) == 0,
                    "the nonce's counter has run out");
  Bytes nonce(request.nonce.size());
  if (request.generator == CKG_GENERATE_COUNTER_XOR) {
    // The first is kept: a caller that passes back the last result would get nonces twice.
    if (counter_ == 0 || xor_base_.empty()) xor_base_ = to_bytes(request.nonce);
    require_parameter(xor_base_.size() == nonce.size(), "the nonce's length has changed");
    nonce = xor_base_;
  }
  std::uint64_t rest = counter_;
  for (std::size_t i = nonce.size(); i-- > 0; rest >>= 8U) {
    nonce[i] ^= static_cast<std::uint8_t>(rest);
  }
  return nonce;
}

void NonceSource::fill(const NonceRequest& request, const Key& key, ByteView associated,
                       ByteView plaintext) {
  if (request.generator == CKG_NO_GENERATE) return;
  const std::size_t bits = 8 * request.nonce.size();
  require_parameter(request.fixed_bits < bits, "the nonce has no bits left to generate");
  const std::size_t free_bits = bits - request.fixed_bits;

  if (request.generator == CKG_GENERATE_COUNTER || request.generator == CKG_GENERATE_COUNTER_XOR) {
    replace_low_bits(request.nonce, next_count(request, free_bits), free_bits);
    if (counter_ == 0) claim_start(key.nonces, request.nonce);
    ++counter_;
    return;
  }
  require_parameter(request.generator == CKG_GENERATE || request.generator == CKG_GENERATE_RANDOM,
                    "there is no such nonce generator");
  require_parameter(free_bits >= kLeastRandomBits, "a random nonce needs 56 free bits or more");
  // SP 800-38D keeps the chance of a repeat below 2^-32.
  require_parameter(key.nonces.drawn++ >> std::min<std::size_t>((free_bits - 32) / 2, 32) == 0,
                    "more random nonces could repeat: change the key, or leave more bits free");
  Bytes random(request.nonce.size());
  hedge("aead nonce", Unshielded(key.secret).expose(), {associated, plaintext}, random);
  replace_low_bits(request.nonce, random, free_bits);
}

}  // namespace qhsm
