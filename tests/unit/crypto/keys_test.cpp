// Every type of key, through the hedged backend, against OpenSSL's EVP interface.
#include <gtest/gtest.h>
#include <openssl/err.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>

#include <map>
#include <thread>

#include "crypto/der.hpp"
#include "crypto/hash.hpp"
#include "crypto/public_operations.hpp"
#include "crypto/rsa.hpp"
#include "hedged/hedged.hpp"
#include "support.hpp"
#include "support/expect_rv.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using PkeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

KeySpec rsa_spec(unsigned bits, Bytes e = {}) { return {{.exponent = std::move(e)}, bits}; }
KeySpec curve_spec(Curve curve) { return {{curve_info(curve).type, curve}}; }

std::unique_ptr<PrivateKey> open_key(const KeyPair& pair) {
  HedgedKeyHolder holder;
  return holder.open(holder.import(pair, {}));
}

Bytes encoded(const KeyPair& pair) {
  CborWriter out;
  write(out, pair);
  return out.to_bytes();
}

KeyPair copy_of(const KeyPair& pair) {
  const Bytes bytes = encoded(pair);
  CborReader in(bytes);
  return read_key_pair(in);
}

Pkey to_openssl(const KeyPair& pair) {
  const SecretBytes der = to_pkcs8(pair);
  const std::uint8_t* start = der.expose().data();
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(
      d2i_PKCS8_PRIV_KEY_INFO(nullptr, &start, std::ssize(der.expose())));
  return Pkey(check(EVP_PKCS82PKEY(check(info.get(), "parsing")), "loading"));
}

Bytes der_of(auto encode, const auto* object) {
  Bytes der(encode(object, nullptr));
  std::uint8_t* start = der.data();
  encode(object, &start);
  return der;
}

PkeyContext begin(int (*start)(EVP_PKEY_CTX*), const Pkey& key) {
  PkeyContext context(EVP_PKEY_CTX_new(key.get(), nullptr));
  check(start(context.get()), "starting");
  return context;
}

Bytes openssl_sign(const Pkey& key, ByteView data) {
  Bytes signature(1024);
  std::size_t size = signature.size();
  if (EVP_PKEY_is_a(key.get(), "ED25519") || EVP_PKEY_is_a(key.get(), "ED448")) {
    const DigestContext context(EVP_MD_CTX_new());
    EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get());
    check(EVP_DigestSign(context.get(), signature.data(), &size, data.data(), data.size()), "sign");
  } else {
    const PkeyContext context = begin(EVP_PKEY_sign_init, key);
    if (EVP_PKEY_is_a(key.get(), "RSA"))
      EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_NO_PADDING);
    check(EVP_PKEY_sign(context.get(), signature.data(), &size, data.data(), data.size()), "sign");
  }
  signature.resize(size);
  return signature;
}

void expect_rsa_works(const KeyPair& pair, const Pkey& reference) {
  const auto key = open_key(pair);
  const PublicOperations operations(pair.public_key);
  const Number n = Number::from_bytes(pair.public_key.modulus);
  std::mt19937_64 random(4);
  for (const Number& input :
       {Number::of(0), Number::of(1), n - Number::of(1), Number::from_bytes(pair.p.expose()),
        Number::from_bytes(pair.q.expose()), seeded_number(random, pair.public_key.bits() - 1)}) {
    Bytes block(operations.signature_size()), result(block.size()), back(block.size());
    input.write(block);
    key->rsa(KeyUse::sign, block, result);
    EXPECT_EQ(result, openssl_sign(reference, block));
    EXPECT_TRUE(operations.rsa(result, back));
    EXPECT_EQ(back, block);
  }
  Bytes result(operations.signature_size());
  EXPECT_FALSE(operations.rsa(pair.public_key.modulus, result));
  EXPECT_EQ(rv_of([&] { key->rsa(KeyUse::sign, pair.public_key.modulus, result); }),
            CKR_DATA_INVALID);
}

void expect_dsa_works(const KeyPair& pair, const Pkey& reference) {
  const auto key = open_key(pair);
  const PublicOperations operations(pair.public_key);
  const std::size_t half = operations.signature_size() / 2;
  std::mt19937_64 random(5);
  for (const Bytes& digest : {Bytes(half, 0), Bytes(half, 0xff), seeded_bytes(random, 1),
                              seeded_bytes(random, 20), seeded_bytes(random, 100)}) {
    Bytes signature(2 * half);
    const MutableBytes r = MutableBytes(signature).first(half),
                       s = MutableBytes(signature).last(half);
    key->sign({digest}, signature);
    const Bytes ours = to_bytes(der::sequence({der::integer(r), der::integer(s)}));
    EXPECT_EQ(EVP_PKEY_verify(begin(EVP_PKEY_verify_init, reference).get(), ours.data(),
                              ours.size(), digest.data(), digest.size()),
              1);

    const Bytes theirs = openssl_sign(reference, digest);
    der::Reader numbers = der::Reader(theirs).enter();
    for (const MutableBytes part : {r, s}) Number::from_bytes(numbers.integer()).write(part);
    EXPECT_TRUE(operations.verify({digest}, signature));
    EXPECT_FALSE(operations.verify({bytes_of("another")}, signature));
    EXPECT_FALSE(operations.verify({digest}, ByteView(signature).subspan(1)));
    for (const std::uint8_t fill : {0x00, 0xff}) {
      EXPECT_FALSE(operations.verify({digest}, Bytes(2 * half, fill)));
    }
  }
}

void expect_eddsa_works(const KeyPair& pair, const Pkey& reference) {
  const PublicOperations operations(pair.public_key);
  for (const Bytes& message : {Bytes(), Bytes(1000, 7)}) {
    Bytes signature(operations.signature_size());
    open_key(pair)->sign({message}, signature);
    EXPECT_EQ(signature, openssl_sign(reference, message));
    EXPECT_TRUE(operations.verify({message}, signature));
    EXPECT_FALSE(operations.verify({bytes_of("another")}, signature));
  }
}

void expect_agreement_works(const KeyPair& pair, const Pkey& reference) {
  const KeyPair peer = generate_key_pair({pair.public_key});
  const PkeyContext context = begin(EVP_PKEY_derive_init, reference);
  if (pair.public_key.type == KeyType::dh) EVP_PKEY_CTX_set_dh_pad(context.get(), 1);
  check(EVP_PKEY_derive_set_peer(context.get(), to_openssl(peer).get()), "peer");
  Bytes expected(1024);
  std::size_t size = expected.size();
  check(EVP_PKEY_derive(context.get(), expected.data(), &size), "derive");
  expected.resize(size);
  const auto key = open_key(pair);
  EXPECT_EQ(to_bytes(key->agree(peer.public_key.value).expose()), expected);
  for (const Bytes& bad : {Bytes(), Bytes{0}, Bytes{1}, Bytes(peer.public_key.value.size(), 0)}) {
    EXPECT_EQ(rv_of([&] { key->agree(bad); }), CKR_MECHANISM_PARAM_INVALID);
  }
}

void expect_key_works(const KeyPair& pair) {
  const PublicKey& key = pair.public_key;
  const Pkey reference = to_openssl(pair);
  EXPECT_EQ(EVP_PKEY_pairwise_check(PkeyContext(EVP_PKEY_CTX_new(reference.get(), nullptr)).get()),
            1);
  const Bytes spki = der_of(i2d_PUBKEY, reference.get());
  EXPECT_EQ(to_spki(key), spki);
  EXPECT_EQ(from_spki(spki), key);
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(EVP_PKEY2PKCS8(reference.get()));
  EXPECT_EQ(encoded(from_pkcs8(der_of(i2d_PKCS8_PRIV_KEY_INFO, info.get()))), encoded(pair));
  EXPECT_EQ(encoded(open_key(pair)->reveal()), encoded(pair));

  if (key.type == KeyType::rsa) expect_rsa_works(pair, reference);
  if (key.type == KeyType::dsa || key.type == KeyType::ec) expect_dsa_works(pair, reference);
  if (key.type == KeyType::edwards) expect_eddsa_works(pair, reference);
  if (HedgedBackend().offers(key.type, key.curve, KeyUse::agree)) {
    expect_agreement_works(pair, reference);
  }
}

TEST(Keys, EveryCurveWorksWithOpenSsl) {
  for (const CurveInfo& info : all_curves()) {
    SCOPED_TRACE(info.name);
    const KeyPair pair = generate_key_pair(curve_spec(info.curve));
    expect_key_works(pair);
    EXPECT_EQ(from_ec_params(to_ec_params(info.curve)), info.curve);
    const Bytes& point = pair.public_key.value;
    for (const Bytes& form :
         {point, to_ec_point(pair.public_key), to_bytes(der::bit_string(point))}) {
      EXPECT_EQ(from_ec_point(info.curve, form), point);
    }
  }
}

TEST(Keys, RsaWorksWithOpenSsl) {
  std::vector specs = {rsa_spec(1024, {3}), rsa_spec(1025), rsa_spec(1279, Bytes(8, 0xff)),
                       rsa_spec(2048)};
  if (long_mode()) specs.insert(specs.end(), {rsa_spec(3072), rsa_spec(4096), rsa_spec(8192)});
  for (const KeySpec& spec : specs) {
    SCOPED_TRACE(spec.bits);
    const KeyPair pair = generate_key_pair(spec);
    EXPECT_EQ(pair.public_key.bits(), spec.bits);
    expect_key_works(pair);
  }
}

TEST(Keys, RsaTakesPrimesOfUnequalSizeInEitherOrder) {
  const KeyPair small = generate_key_pair(rsa_spec(1024)),
                large = generate_key_pair(rsa_spec(1400));
  for (const auto& [p, q] : {std::pair{&small.p, &large.p}, {&large.p, &small.p}}) {
    const KeyPair pair =
        checked_key_pair({.public_key = {.exponent = {1, 0, 1}}, .p = p->clone(), .q = q->clone()});
    expect_rsa_works(pair, to_openssl(pair));
  }
}

TEST(Keys, DsaAndDhWorkWithOpenSsl) {
  expect_key_works(generate_key_pair({generate_domain(KeyType::dsa, 1024, 0)}));
  const PublicKey group = generate_domain(KeyType::dh, 2048, 0);
  expect_key_works(generate_key_pair({group}));
  EXPECT_EQ(bit_length(generate_key_pair({group, 257}).secret.expose()), 257U);
  if (!long_mode()) return;
  expect_key_works(generate_key_pair({generate_domain(KeyType::dsa, 2048, 224)}));
  expect_key_works(generate_key_pair({generate_domain(KeyType::dh, 1024, 0)}));
}

TEST(Keys, RsaIsCompletedFromAnySufficientParts) {
  const KeyPair whole = generate_key_pair(rsa_spec(1024));
  for (unsigned given = 0; given < 64; ++given) {
    const bool n = given & 1, e = given & 2, d = given & 4, p = given & 8, q = given & 16;
    KeyPair pair = copy_of(whole);
    if (!n) pair.public_key.modulus = {};
    if (!e) pair.public_key.exponent = {};
    if (!d) pair.secret = {};
    if (!p) pair.p = {};
    if (!q) pair.q = {};
    if (given < 32) pair.dp = {}, pair.dq = {}, pair.qinv = {};
    const bool enough = (n && e && d) || ((e || d) && n + p + q >= 2);
    EXPECT_EQ(rv_of([&] { EXPECT_EQ(encoded(checked_key_pair(std::move(pair))), encoded(whole)); }),
              enough ? CKR_OK : CKR_TEMPLATE_INCOMPLETE)
        << given;
  }
}

TEST(Keys, PartsThatDisagreeAreRefused) {
  const KeyPair whole = generate_key_pair(rsa_spec(1024));
  for (const auto part :
       {&KeyPair::secret, &KeyPair::p, &KeyPair::q, &KeyPair::dp, &KeyPair::dq, &KeyPair::qinv}) {
    KeyPair pair = copy_of(whole);
    (pair.*part).expose_for_write().back() ^= 2;
    EXPECT_EQ(rv_of([&] { checked_key_pair(std::move(pair)); }), CKR_TEMPLATE_INCONSISTENT);
  }
  KeyPair wrong_d{whole.public_key, whole.dp.clone()};
  EXPECT_EQ(rv_of([&] { checked_key_pair(std::move(wrong_d)); }), CKR_TEMPLATE_INCONSISTENT);

  for (const CurveInfo& info : all_curves()) {
    KeyPair pair = generate_key_pair(curve_spec(info.curve));
    pair.secret.expose_for_write()[10] ^= 1;
    EXPECT_EQ(rv_of([&] { checked_key_pair(std::move(pair)); }), CKR_TEMPLATE_INCONSISTENT);
  }
}

TEST(Keys, InvalidKeysAreRefusedAndLeaveNoErrorBehind) {
  ERR_clear_error();
  PublicKey off_curve = generate_key_pair(curve_spec(Curve::p256)).public_key;
  off_curve.value.back() ^= 1;
  PublicKey outside = generate_domain(KeyType::dsa, 1024, 0);
  outside.value = {2};
  const PublicKey invalid[] = {
      {},
      {.modulus = Bytes(127, 0xff), .exponent = {3}},
      {.modulus = Bytes(1025, 0xff), .exponent = {3}},
      {.modulus = Bytes(128, 0xfe), .exponent = {3}},
      {.modulus = Bytes(128, 0xff), .exponent = {1}},
      {.modulus = Bytes(128, 0xff), .exponent = {4}},
      off_curve,
      outside,
      {.type = KeyType::ec, .curve = Curve::p256, .value = {0}},
      {.type = KeyType::ec, .curve = Curve::ed25519, .value = Bytes(32, 1)},
      {.type = KeyType::edwards, .curve = Curve::ed25519, .value = Bytes(32, 0)},
      {.type = KeyType::montgomery, .curve = Curve::x448, .value = Bytes(32, 1)},
      {.type = KeyType::dh, .modulus = outside.modulus, .base = {2}, .value = {1}},
  };
  for (const PublicKey& key : invalid) {
    EXPECT_EQ(rv_of([&] { checked_public_key(key); }), CKR_ATTRIBUTE_VALUE_INVALID)
        << &key - invalid;
  }
  for (const std::uint8_t fill : {0x00, 0xff}) {
    KeyPair pair{curve_spec(Curve::p256).domain, SecretBytes(Bytes(32, fill))};
    EXPECT_EQ(rv_of([&] { checked_key_pair(std::move(pair)); }), CKR_ATTRIBUTE_VALUE_INVALID);
  }
  EXPECT_EQ(rv_of([] { generate_key_pair(rsa_spec(1023)); }), CKR_KEY_SIZE_RANGE);
  EXPECT_EQ(rv_of([] { generate_key_pair(rsa_spec(8193)); }), CKR_KEY_SIZE_RANGE);
  EXPECT_EQ(rv_of([] { generate_key_pair(rsa_spec(1024, {2})); }), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_EQ(rv_of([] { generate_domain(KeyType::dh, 5000, 0); }), CKR_KEY_SIZE_RANGE);
  EXPECT_EQ(ERR_peek_error(), 0U);
}

TEST(Keys, CurvesAreFoundByNameOrByParameters) {
  EXPECT_EQ(from_ec_params(concat({hex("130c"), bytes_of("edwards25519")})), Curve::ed25519);
  const Owned<EC_GROUP, EC_GROUP_free> group(EC_GROUP_dup(ec_group(NID_secp384r1)));
  EC_GROUP_set_asn1_flag(group.get(), OPENSSL_EC_EXPLICIT_CURVE);
  EXPECT_EQ(from_ec_params(der_of(i2d_ECPKParameters, group.get())), Curve::p384);
  EXPECT_EQ(rv_of([] { from_ec_params(hex("06052b81040001")); }), CKR_CURVE_NOT_SUPPORTED);
  for (const char* bad : {"", "0500", "06052b8104", "3000", "06052b8104002200"}) {
    EXPECT_EQ(rv_of([&] { from_ec_params(hex(bad)); }), CKR_DOMAIN_PARAMS_INVALID) << bad;
  }
}

TEST(Keys, ACompressedPointIsExpanded) {
  const PublicKey key = generate_key_pair(curve_spec(Curve::p384)).public_key;
  PublicKey compressed = key;
  compressed.value.front() = 2 + key.value.back() % 2;
  compressed.value.resize(49);
  EXPECT_EQ(checked_public_key(compressed), key);
}

TEST(Keys, DamagedFilesAreRefusedOrGiveTheSameKey) {
  for (const KeySpec& spec : {rsa_spec(1024), curve_spec(Curve::p256)}) {
    const KeyPair pair = generate_key_pair(spec);
    const Bytes file = to_bytes(to_pkcs8(pair).expose());
    EXPECT_EQ(encoded(from_pkcs8(concat({file, Bytes(15)}))), encoded(pair));
    EXPECT_EQ(rv_of([&] { from_pkcs8(concat({file, Bytes{1}})); }), CKR_DATA_INVALID);
    for (std::size_t i = 0; i < file.size(); ++i) {
      EXPECT_EQ(rv_of([&] { from_pkcs8(ByteView(file).first(i)); }), CKR_DATA_INVALID);
      Bytes changed = file;
      changed[i] ^= 1 << (i % 8);
      const CK_RV rv = rv_of([&] { EXPECT_EQ(encoded(from_pkcs8(changed)), encoded(pair)); });
      EXPECT_TRUE(rv == CKR_OK || rv == CKR_DATA_INVALID || rv == CKR_CURVE_NOT_SUPPORTED) << i;
    }
  }
}

TEST(Keys, AFaultyRsaResultIsWithheld) {
  const KeyPair pair = generate_key_pair(rsa_spec(1024));
  const RsaCrt rsa(pair);
  const SecretBytes packed = RsaCrt::pack(pair);
  for (std::size_t i = 0; i < packed.size(); i += 13) {
    SecretBytes faulty = packed.clone();
    faulty.expose_for_write()[i] ^= 4;
    Bytes result(128);
    EXPECT_NE(rv_of([&] { rsa.apply(faulty.expose(), Bytes(128, 5), result); }), CKR_OK);
    EXPECT_EQ(result, Bytes(128));
  }
}

// RFC 8032, sections 7.2 and 7.3.
TEST(Keys, Ed25519VariantsGiveThePublishedSignatures) {
  const auto expect = [](const char* seed, const SignInput& input, const char* expected) {
    const KeyPair pair =
        checked_key_pair({curve_spec(Curve::ed25519).domain, SecretBytes(hex(seed))});
    Bytes signature(64);
    open_key(pair)->sign(input, signature);
    EXPECT_EQ(to_hex(signature), expected);
    const PublicOperations operations(pair.public_key);
    EXPECT_TRUE(operations.verify(input, signature));
    EXPECT_FALSE(operations.verify({input.data}, signature));
    EXPECT_FALSE(operations.verify({input.data, bytes_of("bar"), input.prehashed}, signature));
    signature.back() |= 0x80;
    EXPECT_FALSE(operations.verify(input, signature));
  };
  expect("0305334e381af78f141cb666f6199f57bc3495335a256a95bd2a55bf546663f6",
         {hex("f726936d19c800494e3fdaff20b276a8"), bytes_of("foo")},
         "55a4cc2f70a54e04288c5f4cd1e45a7bb520b36292911876cada7323198dd87a"
         "8b36950b95130022907a7fb7c4e9b2d5f6cca685a587b4b21f4b888e4e7edb0d");
  expect("833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42",
         {digest_of(Hash::sha512, bytes_of("abc")), {}, true},
         "98a70222f0b8121aa9d30f813d683f809e462b469c7ff87639499bb94e6dae41"
         "31f85042463c2a355a2003d062adf5aaa10b8c61e636062aaad11c2a26083406");
}

TEST(Keys, Ed448VariantsAreRefused) {
  const auto key = open_key(generate_key_pair(curve_spec(Curve::ed448)));
  Bytes signature(114);
  EXPECT_EQ(rv_of([&] { key->sign({{}, bytes_of("foo")}, signature); }),
            CKR_MECHANISM_PARAM_INVALID);
}

TEST(Keys, EdDsaNeverReusesANonceWhileTheMessageChanges) {
  for (const Curve curve : {Curve::ed25519, Curve::ed448}) {
    const auto key = open_key(generate_key_pair(curve_spec(curve)));
    Bytes message(1 << 20);
    const std::jthread writer([&](const std::stop_token& stop) {
      for (volatile std::uint8_t& last = message.back(); !stop.stop_requested();) {
        last = last ^ 1;
        std::this_thread::sleep_for(std::chrono::microseconds(300));
      }
    });
    std::map<Bytes, Bytes> by_commitment;
    const std::size_t half = curve_info(curve).size;
    for (int i = 0; i < 30; ++i) {
      Bytes signature(2 * half);
      key->sign({message}, signature);
      const auto known =
          by_commitment.emplace(to_bytes(ByteView(signature).first(half)), signature);
      ASSERT_EQ(known.first->second, signature);
    }
  }
}

TEST(Keys, AShortDhKeyNeedsASafePrime) {
  PublicKey group = generate_domain(KeyType::dsa, 1024, 0);
  group.type = KeyType::dh;
  EXPECT_EQ(rv_of([&] { generate_key_pair({group}); }), CKR_OK);
  EXPECT_EQ(rv_of([&] { generate_key_pair({group, 256}); }), CKR_ATTRIBUTE_VALUE_INVALID);
  EXPECT_EQ(rv_of([&] { checked_key_pair({group, SecretBytes(Bytes(20, 1))}); }),
            CKR_ATTRIBUTE_VALUE_INVALID);
}

TEST(Keys, ADhKeyIsShortOnlyInANamedGroup) {
  PublicKey group = generate_domain(KeyType::dh, 2048, 0);
  EXPECT_EQ(generate_key_pair({group}).secret.size(), 32U);
  group.modulus.back() -= 2;
  EXPECT_EQ(generate_key_pair({group}).secret.size(), 256U);
}

// With the key 1 and the digest r, a verifier adds a point to itself.
TEST(Keys, EcdsaVerifiesWhenBothProductsAreOnePoint) {
  const PublicKey domain = curve_spec(Curve::p384).domain;
  const auto key_of = [&](std::uint8_t x) {
    return checked_key_pair({domain, SecretBytes(Bytes{x})}).public_key;
  };
  const Bytes r = to_bytes(ByteView(key_of(2).value).subspan(1, 48));
  EXPECT_TRUE(PublicOperations(key_of(1)).verify({r}, concat({r, r})));
}

}  // namespace
}  // namespace qhsm::test
