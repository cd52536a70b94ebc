#include "mechanism/unpadding.hpp"

#include <gtest/gtest.h>

#include "mechanism/rsa_padding.hpp"

namespace qhsm {
namespace {

// SHA-256 of the private exponent of a 1024-bit key.
const Bytes kPaddingKey =
    *from_hex("9a3e26bc16687ced2f9811c3c8e2e710849974fa03a4716a42711650f67cc39c");

Bytes ciphertext(std::uint8_t number) {
  Bytes bytes(128);
  bytes.back() = number;
  return bytes;
}

// 00 02, `padding` bytes that are not zero, 00, and a message of zeros.
Bytes pkcs1_block(std::size_t padding) {
  Bytes block = concat({Bytes{0, 2}, Bytes(padding, 0x80)});
  block.resize(128);
  return block;
}

Bytes decrypted(std::uint8_t number, Bytes block) {
  const std::size_t size = remove_pkcs1(kPaddingKey, ciphertext(number), block);
  return to_bytes(ByteView(block).last(size));
}

Bytes unwrapped(Bytes block, std::size_t size) {
  remove_pkcs1_of_size(kPaddingKey, ciphertext(2), block, size);
  return to_bytes(ByteView(block).last(size));
}

// The expected messages are what OpenSSL 4.1.1 decrypts these two numbers to under that key.
TEST(Pkcs1, MadeUpMessagesEqualOpenSsls) {
  EXPECT_EQ(to_hex(decrypted(7, Bytes(128, 1))), "66c61176230fe5f6e33cdc4af0347c");
  EXPECT_EQ(to_hex(decrypted(8, Bytes(128, 1))), "7eec3205f9dc1fd4cfc0");
}

TEST(Pkcs1, TakesEveryValidPaddingAndNoOther) {
  for (std::size_t padding = 8; padding <= 125; ++padding) {
    EXPECT_EQ(decrypted(2, pkcs1_block(padding)), Bytes(125 - padding));
  }
  const Bytes made_up = decrypted(2, Bytes(128, 1));
  for (const std::size_t padding : {0, 7, 126}) {
    EXPECT_EQ(decrypted(2, pkcs1_block(padding)), made_up);
  }
  for (const std::size_t at : {0, 1}) {
    Bytes block = pkcs1_block(20);
    block[at] = 1;
    EXPECT_EQ(decrypted(2, block), made_up);
  }
}

TEST(Pkcs1, AKeyOfTheWrongSizeDoesNotShowWhetherItsPaddingWasValid) {
  EXPECT_EQ(unwrapped(pkcs1_block(109), 16), Bytes(16));
  const Bytes made_up = decrypted(2, Bytes(128, 1));
  ASSERT_GT(made_up.size(), 16U);
  const Bytes substitute = unwrapped(Bytes(128, 1), 16);
  EXPECT_EQ(unwrapped(pkcs1_block(108), 16), substitute);
  EXPECT_NE(substitute, to_bytes(ByteView(made_up).last(16)));
  EXPECT_EQ(unwrapped(Bytes(128, 1), made_up.size()), made_up);
}

TEST(Oaep, TakesOnlyZerosAndThenAOneAfterTheLabel) {
  const Oaep oaep{Hash::sha256, digest_of(Hash::sha256, {})};
  const auto size_in = [&](std::uint8_t first, const Bytes& label_hash, Bytes rest) {
    rest.resize(63);
    Bytes seed(32, 9), data = concat({label_hash, rest});
    xor_mgf1(Hash::sha256, seed, data);
    xor_mgf1(Hash::sha256, data, seed);
    Bytes block = concat({Bytes{first}, seed, data});
    const Unpadded result = remove_oaep(oaep, block);
    return result.is_valid != 0 ? static_cast<int>(result.size) : -1;
  };
  EXPECT_EQ(size_in(0, oaep.label_hash, {1}), 62);
  EXPECT_EQ(size_in(0, oaep.label_hash, {0, 0, 1, 1, 2}), 60);
  EXPECT_EQ(size_in(0, oaep.label_hash, concat({Bytes(62), Bytes{1}})), 0);
  EXPECT_EQ(size_in(1, oaep.label_hash, {1}), -1);
  EXPECT_EQ(size_in(0, Bytes(32), {1}), -1);
  EXPECT_EQ(size_in(0, oaep.label_hash, {0, 2, 1}), -1);
  EXPECT_EQ(size_in(0, oaep.label_hash, {}), -1);
}

TEST(Pkcs7, TakesEveryValidPaddingAndNoOther) {
  for (unsigned count = 0; count < 256; ++count) {
    const Bytes block(16, static_cast<std::uint8_t>(count));
    const bool is_valid = count >= 1 && count <= 16;
    EXPECT_EQ(remove_pkcs7(block).is_valid, is_valid ? SIZE_MAX : 0);
    EXPECT_EQ(remove_pkcs7(block).size, is_valid ? 16 - count : 0);
    for (std::size_t at = 0; is_valid && at < 15; ++at) {
      Bytes changed = block;
      changed[at] ^= 0x80U;
      EXPECT_EQ(remove_pkcs7(changed).is_valid != 0, at < 16 - count);
    }
  }
}

}  // namespace
}  // namespace qhsm
