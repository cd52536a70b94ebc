#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <set>

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "support.hpp"
#include "support/expect_rv.hpp"

namespace qhsm::test {
namespace {

constexpr std::pair<Hash, const char*> kHashes[] = {
    {Hash::md5, "MD5"},
    {Hash::sha1, "SHA1"},
    {Hash::sha224, "SHA224"},
    {Hash::sha256, "SHA256"},
    {Hash::sha384, "SHA384"},
    {Hash::sha512, "SHA512"},
    {Hash::sha512_224, "SHA512-224"},
    {Hash::sha512_256, "SHA512-256"},
    {Hash::sha3_224, "SHA3-224"},
    {Hash::sha3_256, "SHA3-256"},
    {Hash::sha3_384, "SHA3-384"},
    {Hash::sha3_512, "SHA3-512"},
};

TEST(Hash, DigestsAndMacsMatchOpenSslAtEveryLength) {
  std::mt19937_64 random(1);
  for (const auto& [hash, name] : kHashes) {
    for (std::size_t size = 0; size < 300; ++size) {
      const Bytes data = seeded_bytes(random, size), key = seeded_bytes(random, 300 - size);
      Bytes expected(digest_size(hash)), got(digest_size(hash));
      EVP_Digest(data.data(), size, expected.data(), nullptr, EVP_get_digestbyname(name), nullptr);
      ASSERT_EQ(digest_of(hash, data), expected) << name;

      Hasher front(hash);
      front.update(ByteView(data).first(size / 3));
      Hasher(front).update(ByteView(data).subspan(size / 3)).finish(got);
      ASSERT_EQ(got, expected) << name;

      HMAC(EVP_get_digestbyname(name), key.data(), static_cast<int>(key.size()), data.data(), size,
           expected.data(), nullptr);
      hmac(hash, key, data, got);
      ASSERT_EQ(got, expected) << name;
    }
  }
}

TEST(Hash, CutsADigestToItsBuffer) {
  Bytes out(4);
  EXPECT_EQ(to_hex(digest(Hash::sha256, bytes_of("abc"), out)), "ba7816bf");
  EXPECT_EQ(rv_of([] { digest_size(Hash::none); }), CKR_GENERAL_ERROR);
}

TEST(Hash, Shake256HasItsPublishedValue) {
  Bytes out(200);
  shake256({}, out);
  EXPECT_EQ(to_hex(ByteView(out).first(16)), "46b9dd2b0ba88d13233b3feb743eeb24");
}

TEST(Hedge, FillsEveryByteAndNeverRepeats) {
  for (const std::size_t size : {16, 32, 33, 1000, 5000}) {
    std::set<Bytes> seen;
    Bytes any(size);
    for (int i = 0; i < 100; ++i) {
      Bytes out(size);
      random_bytes("test", out);
      for (std::size_t j = 0; j < size; ++j) any[j] |= out[j];
      seen.insert(out);
    }
    EXPECT_EQ(seen.size(), 100U);
    EXPECT_EQ(any, Bytes(size, 0xff));
  }
}

TEST(OpenSsl, DrawsFromTheHedgeOnlyInOurContext) {
  Bytes out(100'000);
  ASSERT_EQ(RAND_priv_bytes_ex(library_context(), out.data(), out.size(), 256), 1);
  EXPECT_NE(without_leading_zeros(ByteView(out).last(16)).size(), 0U);
  const auto name = [](EVP_RAND_CTX* generator) {
    return std::string(EVP_RAND_get0_name(EVP_RAND_CTX_get0_rand(generator)));
  };
  EXPECT_EQ(name(RAND_get0_private(library_context())), "HEDGE");
  EXPECT_EQ(name(RAND_get0_public(library_context())), "HEDGE");
  EXPECT_NE(name(RAND_get0_private(nullptr)), "HEDGE");
}

TEST(OpenSsl, LeavesTheHostsErrorsAlone) {
  ERR_raise(ERR_LIB_USER, 42);
  EXPECT_EQ(rv_of([] { fetch_cipher("no such cipher"); }), CKR_FUNCTION_FAILED);
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), 42);
  EXPECT_EQ(ERR_get_error(), 0U);
  EXPECT_EQ(fetch_cipher("AES-256-GCM"), fetch_cipher(std::string("AES-256-GCM")));
}

TEST(Number, ArithmeticMatchesOpenSsl) {
  const auto sum = [](BIGNUM* r, BIGNUM* a, BIGNUM* b, BN_CTX*) { return BN_add(r, a, b); };
  const auto quotient = [](BIGNUM* r, BIGNUM* a, BIGNUM* b, BN_CTX* context) {
    return BN_div(r, nullptr, a, b, context);
  };
  std::mt19937_64 random(2);
  for (int i = 0; i < 1000; ++i) {
    const Number a = seeded_number(random, random() % 1500);
    const Number b = seeded_number(random, random() % 1500);
    ASSERT_EQ(hex_of(a + b), by_openssl(sum, a, b));
    ASSERT_EQ(hex_of(a + b - b), hex_of(a));
    ASSERT_EQ(hex_of(a * b), by_openssl(BN_mul, a, b));
    ASSERT_EQ(hex_of(a * a), by_openssl(BN_mul, a, a));
    ASSERT_EQ(a < b, BN_cmp(bignum_of(a).get(), bignum_of(b).get()) < 0);
    ASSERT_TRUE(Number::from_bytes(a.to_secret(190 + i % 8).expose()) == a);
    ASSERT_TRUE(a.fits(a.public_bit_length()));
    if (b.is_zero()) continue;
    ASSERT_FALSE(b.fits(b.public_bit_length() - 1));
    ASSERT_EQ(hex_of(divide(a, b).quotient), by_openssl(quotient, a, b));
    ASSERT_EQ(hex_of(divide(a, b).remainder), by_openssl(BN_nnmod, a, b));
  }
}

TEST(Modulus, ArithmeticMatchesOpenSsl) {
  std::mt19937_64 random(3);
  for (std::size_t bits = 2; bits < 1300; bits += 1 + bits / 300) {
    const Modulus modulus = seeded_modulus(random, bits);
    const Number& m = modulus.value();
    const Number wide = seeded_number(random, random() % (4 * bits));
    const Number a = modulus.reduce(wide);
    const Number b = bits % 3 == 0 ? m - Number::of(1) : seeded_number(random, random() % bits);
    ASSERT_EQ(hex_of(a), by_openssl(BN_nnmod, wide, m));
    ASSERT_EQ(hex_of(modulus.add(a, b)), by_openssl(BN_mod_add, a, b, m));
    ASSERT_EQ(hex_of(modulus.subtract(a, b)), by_openssl(BN_mod_sub, a, b, m));
    ASSERT_EQ(hex_of(modulus.multiply(a, b)), by_openssl(BN_mod_mul, a, b, m));
    const auto inverse = modulus.blinded_inverse(a, Number::of(2));
    ASSERT_EQ(inverse ? hex_of(*inverse) : "none", by_openssl(BN_mod_inverse, a, m));
  }
}

TEST(Modulus, RefusesWhatIsEvenOrTrivial) {
  for (const std::uint64_t value : {0, 1, 2, 1000}) {
    EXPECT_EQ(rv_of([&] { Modulus{Number::of(value)}; }), CKR_ARGUMENTS_BAD);
  }
}

}  // namespace
}  // namespace qhsm::test
