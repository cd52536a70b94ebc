#include "mechanism/nonce_source.hpp"

#include "base/big_endian.hpp"
#include "crypto/hedge.hpp"
#include "mechanism/parameter.hpp"

namespace qhsm {
namespace {

// All of CCM's shortest nonce.
constexpr std::size_t kLeastRandomBits = 56;
constexpr std::size_t kMaxCountedRanges = 100000;

void replace_low_bits(MutableBytes nonce, ByteView source, std::size_t bits) {
  for (std::size_t i = nonce.size(); bits != 0; bits -= std::min<std::size_t>(bits, 8)) {
    --i;
    const unsigned mask = bits >= 8 ? 0xffU : (1U << bits) - 1;
    nonce[i] = static_cast<std::uint8_t>((nonce[i] & ~mask) | (source[i] & mask));
  }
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

// Counters start at zero, so two that ran in one range would share their nonces.
void NonceSource::claim_range(NonceHistory& history, const NonceRequest& request,
                              std::size_t counted_bits) {
  const auto bound = [&](std::uint8_t low_bytes) {
    Bytes nonce = concat({big_endian(request.nonce.size()), request.nonce});
    replace_low_bits(nonce, Bytes(nonce.size(), low_bytes), counted_bits);
    return nonce;
  };
  Claim wanted{bound(0), bound(0xff), request.generator};
  if (wanted == claim_) return;
  const std::lock_guard lock(history.mutex);
  require_parameter(history.counted.size() < kMaxCountedRanges,
                    "100,000 operations have counted nonces under this key: change it");
  const auto beyond = history.counted.upper_bound(wanted.last);
  require_parameter(beyond == history.counted.begin() || std::prev(beyond)->second < wanted.first,
                    "nonces with these fixed bits have been counted before: choose others");
  history.counted.emplace(wanted.first, wanted.last);
  claim_ = std::move(wanted);
}

void NonceSource::fill(const NonceRequest& request, const Key& key, ByteView associated,
                       ByteView plaintext) {
  if (request.generator == CKG_NO_GENERATE) return;
  const std::size_t bits = 8 * request.nonce.size();
  require_parameter(request.fixed_bits < bits, "the nonce has no bits left to generate");
  const std::size_t free_bits = bits - request.fixed_bits;

  if (request.generator == CKG_GENERATE_COUNTER || request.generator == CKG_GENERATE_COUNTER_XOR) {
    replace_low_bits(request.nonce, next_count(request, free_bits), free_bits);
    claim_range(*key.nonces, request, std::min<std::size_t>(free_bits, 64));
    ++counter_;
    return;
  }
  require_parameter(request.generator == CKG_GENERATE || request.generator == CKG_GENERATE_RANDOM,
                    "there is no such nonce generator");
  require_parameter(free_bits >= kLeastRandomBits, "a random nonce needs 56 free bits or more");
  // SP 800-38D keeps the chance of a repeat below 2^-32.
  require_parameter(key.nonces->drawn++ >> std::min<std::size_t>((free_bits - 32) / 2, 32) == 0,
                    "more random nonces could repeat: change the key, or leave more bits free");
  Bytes random(request.nonce.size());
  hedge("aead nonce", Unshielded(key.secret).expose(), {associated, plaintext}, random);
  replace_low_bits(request.nonce, random, free_bits);
}

}  // namespace qhsm
