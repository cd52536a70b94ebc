#include "mechanism/unpadding.hpp"

#include <bit>
#include <climits>

#include "base/big_endian.hpp"
#include "base/error.hpp"
#include "crypto/declassify.hpp"
#include "mechanism/rsa_padding.hpp"

namespace qhsm {
namespace {

using Mask = std::size_t;

// Hides from the optimiser that a mask has only two values, or it could branch on it.
Mask opaque(Mask mask) {
  asm("" : "+r"(mask));
  return mask;
}

// For numbers whose top bit is clear.
Mask is_less(std::size_t a, std::size_t b) {
  return opaque(0 - (opaque(a - b) >> (sizeof a * CHAR_BIT - 1)));
}
Mask is_equal(std::size_t a, std::size_t b) { return is_less(a ^ b, 1); }

std::size_t choose(Mask mask, std::size_t if_set, std::size_t if_clear) {
  return (mask & if_set) | (~mask & if_clear);
}

void replace_unless(Mask keep, MutableBytes bytes, ByteView others) {
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::uint8_t>(choose(keep, bytes[i], others[i]));
  }
}

// IRPRF of draft-irtf-cfrg-rsa-guidance, under the key that it derives from one ciphertext.
class RejectionPrf {
 public:
  RejectionPrf(ByteView padding_key, ByteView ciphertext)
      : keyed_(Hash::sha256, derive_key(padding_key, ciphertext).expose()) {}

  SecretBytes operator()(std::string_view label, std::size_t size) const {
    SecretBytes result(size);
    MutableBytes rest = result.expose_for_write();
    for (std::size_t i = 0; !rest.empty(); ++i) {
      Hmac mac = keyed_;
      mac.update(big_endian<2>(i)).update(bytes_of(label)).update(big_endian<2>(8 * size));
      rest = rest.subspan(mac.finish(rest).size());
    }
    return result;
  }

 private:
  static SecretArray<32> derive_key(ByteView padding_key, ByteView ciphertext) {
    SecretArray<32> key;
    hmac(Hash::sha256, padding_key, ciphertext, key.expose_for_write());
    return key;
  }

  Hmac keyed_;
};

// The last of 128 candidates that is at most `most`.
std::size_t made_up_size(const RejectionPrf& prf, std::size_t most) {
  const SecretBytes candidates = prf("length", 256);
  const ByteView bytes = candidates.expose();
  const std::size_t low_bits = (std::size_t{1} << std::bit_width(most + 1)) - 1;
  std::size_t size = 0;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    const std::size_t candidate = (std::size_t{bytes[i]} << 8U | bytes[i + 1]) & low_bits;
    size = choose(is_less(most, candidate), size, candidate);
  }
  return size;
}

std::size_t remove_or_make_up(const RejectionPrf& prf, MutableBytes block) {
  Mask separated = 0;
  std::size_t size = 0;
  for (const std::uint8_t byte : block.subspan(2)) {
    size += separated & 1U;
    separated |= is_equal(byte, 0);
  }
  const std::size_t most = block.size() - kPkcs1Overhead;
  const Mask valid =
      is_equal(block[0], 0) & is_equal(block[1], 2) & separated & ~is_less(most, size);
  replace_unless(valid, block, prf("message", block.size()).expose());
  return choose(valid, size, made_up_size(prf, most));
}

}  // namespace

Unpadded remove_pkcs7(ByteView last_block) {
  const std::size_t count = last_block.back();
  Mask valid = ~is_equal(count, 0) & ~is_less(last_block.size(), count);
  for (std::size_t i = 0; i < last_block.size(); ++i) {
    valid &= ~is_less(opaque(i), count) | is_equal(last_block[last_block.size() - 1 - i], count);
  }
  return {valid, valid & (last_block.size() - count)};
}

std::size_t checked_size(Unpadded result) {
  require(declassify(result.is_valid) != 0, CKR_ENCRYPTED_DATA_INVALID, "the padding is not valid");
  return declassify(result.size);
}

Unpadded remove_oaep(const Oaep& oaep, MutableBytes block) {
  const std::size_t hash_size = oaep.label_hash.size();
  const MutableBytes seed = block.subspan(1, hash_size);
  const MutableBytes data = block.subspan(1 + hash_size);
  xor_mgf1(oaep.mgf_hash, data, seed);
  xor_mgf1(oaep.mgf_hash, seed, data);

  Mask valid = is_equal(block[0], 0);
  for (std::size_t i = 0; i < hash_size; ++i) valid &= is_equal(data[i], oaep.label_hash[i]);
  Mask separated = 0;
  std::size_t size = 0;
  for (const std::uint8_t byte : data.subspan(hash_size)) {
    size += separated & 1U;
    separated |= is_equal(byte, 1);
    valid &= separated | is_equal(byte, 0);
  }
  valid &= separated;
  return {valid, valid & size};
}

std::size_t remove_pkcs1(ByteView padding_key, ByteView ciphertext, MutableBytes block) {
  return remove_or_make_up(RejectionPrf(padding_key, ciphertext), block);
}

// The substitute has a label of its own. Were it the end of the made-up message, a caller could
// tell bad padding by comparing it with what decryption gives.
void remove_pkcs1_of_size(ByteView padding_key, ByteView ciphertext, MutableBytes block,
                          std::size_t size) {
  const RejectionPrf prf(padding_key, ciphertext);
  const Mask fits = is_equal(remove_or_make_up(prf, block), size);
  replace_unless(fits, block.last(size), prf("key", size).expose());
}

}  // namespace qhsm
