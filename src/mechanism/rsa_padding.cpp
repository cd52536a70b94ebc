#include "mechanism/rsa_padding.hpp"

#include <algorithm>

#include "base/big_endian.hpp"
#include "crypto/hedge.hpp"
#include "mechanism/hash_names.hpp"

namespace qhsm {
namespace {

std::uint8_t octet(std::size_t number) { return static_cast<std::uint8_t>(number); }

// Returns the room for the padding string.
MutableBytes frame_pkcs1(std::uint8_t type, ByteView message, MutableBytes block) {
  const MutableBytes head = block.first(block.size() - message.size());
  std::ranges::copy(message, block.last(message.size()).begin());
  head[0] = 0;
  head[1] = type;
  head.back() = 0;
  return head.subspan(2, head.size() - 3);
}

std::size_t encoded_size(const Pss& pss) { return (pss.modulus_bits + 6) / 8; }

// The parts of a PSS block. It has one bit less than the modulus.
struct PssLayout {
  PssLayout(const Pss& pss, MutableBytes block)
      : data(block.last(encoded_size(pss)).first(encoded_size(pss) - digest_size(pss.hash) - 1)),
        salt(data.last(pss.salt_size)),
        hash(block.last(digest_size(pss.hash) + 1).first(digest_size(pss.hash))),
        separator(data.size() - salt.size() - 1),
        top_bits(octet(0xffU >> (8 * encoded_size(pss) + 1 - pss.modulus_bits))) {}

  MutableBytes data, salt, hash;
  std::size_t separator;
  std::uint8_t top_bits;
};

constexpr std::uint8_t kPssTrailer = 0xbc;

MutableBytes salted_hash(Hash hash, ByteView digest, ByteView salt, MutableBytes out) {
  return Hasher(hash).update(big_endian<8>(0)).update(digest).update(salt).finish(out);
}

}  // namespace

void xor_mgf1(Hash hash, ByteView seed, MutableBytes data) {
  Hasher seeded(hash);
  seeded.update(seed);
  SecretArray<kMaxDigestSize> buffer;
  for (std::size_t counter = 0; !data.empty(); ++counter) {
    const ByteView mask =
        Hasher(seeded).update(big_endian<4>(counter)).finish(buffer.expose_for_write());
    const std::size_t size = std::min(mask.size(), data.size());
    for (std::size_t i = 0; i < size; ++i) data[i] ^= mask[i];
    data = data.subspan(size);
  }
}

// SEQUENCE { SEQUENCE { the OID, NULL }, OCTET STRING }; every length fits in one byte.
Bytes digest_info(Hash hash, ByteView digest) {
  const ByteView oid = oid_of(hash);
  const std::uint8_t head[] = {0x30, octet(oid.size() + digest.size() + 8),
                               0x30, octet(oid.size() + 4),
                               0x06, octet(oid.size())};
  const std::uint8_t middle[] = {0x05, 0x00, 0x04, octet(digest.size())};
  return concat({head, oid, middle, digest});
}

void pad_pkcs1_signature(ByteView message, MutableBytes block) {
  std::ranges::fill(frame_pkcs1(1, message, block), 0xff);
}

// Each padding byte is scaled from 32 random bits into 1..255, which needs no retry or branch.
void pad_pkcs1_encryption(ByteView modulus, ByteView message, MutableBytes block) {
  const MutableBytes padding = frame_pkcs1(2, message, block);
  SecretBytes random(4 * padding.size());
  hedge("rsa pkcs1 padding", message, {modulus}, random.expose_for_write());
  for (std::size_t i = 0; i < padding.size(); ++i) {
    std::uint64_t number = 0;
    for (const std::uint8_t byte : random.expose().subspan(4 * i, 4)) number = number << 8U | byte;
    padding[i] = static_cast<std::uint8_t>(1 + (number * 255 >> 32U));
  }
}

void pad_oaep(const Oaep& oaep, ByteView modulus, ByteView message, MutableBytes block) {
  const MutableBytes seed = block.subspan(1, oaep.label_hash.size());
  const MutableBytes data = block.subspan(1 + seed.size());
  std::ranges::fill(block, 0);
  std::ranges::copy(oaep.label_hash, data.begin());
  data[data.size() - message.size() - 1] = 1;
  std::ranges::copy(message, data.last(message.size()).begin());
  const std::uint8_t mgf[] = {static_cast<std::uint8_t>(oaep.mgf_hash)};
  hedge("rsa oaep seed", message, {modulus, oaep.label_hash, mgf}, seed);
  xor_mgf1(oaep.mgf_hash, seed, data);
  xor_mgf1(oaep.mgf_hash, data, seed);
}

bool Pss::fits() const {
  const std::size_t room = encoded_size(*this);
  return salt_size <= room && digest_size(hash) + salt_size + 2 <= room;
}

void pad_pss(const Pss& pss, ByteView padding_key, ByteView digest, MutableBytes block) {
  const PssLayout layout(pss, block);
  std::ranges::fill(block, 0);
  const std::uint8_t hashes[] = {static_cast<std::uint8_t>(pss.hash),
                                 static_cast<std::uint8_t>(pss.mgf_hash)};
  if (pss.salt_size != 0) hedge("rsa pss salt", padding_key, {digest, hashes}, layout.salt);
  salted_hash(pss.hash, digest, layout.salt, layout.hash);
  layout.data[layout.separator] = 1;
  xor_mgf1(pss.mgf_hash, layout.hash, layout.data);
  layout.data[0] &= layout.top_bits;
  block.back() = kPssTrailer;
}

bool is_pss_of(const Pss& pss, ByteView digest, MutableBytes block) {
  if (block.back() != kPssTrailer || bit_length(block) >= pss.modulus_bits) return false;
  const PssLayout layout(pss, block);
  xor_mgf1(pss.mgf_hash, layout.hash, layout.data);
  layout.data[0] &= layout.top_bits;
  if (bit_length(layout.data.first(layout.separator + 1)) != 1) return false;
  std::array<std::uint8_t, kMaxDigestSize> expected;
  return same_bytes(layout.hash, salted_hash(pss.hash, digest, layout.salt, expected));
}

}  // namespace qhsm
