// Signatures and key agreement on curves and in finite fields.
#include <openssl/bn.h>

#include "reference.hpp"

namespace qhsm::test {
namespace {

const char* const kWeierstrass[] = {"prime192v1",      "secp224r1",       "prime256v1",
                                    "secp384r1",       "secp521r1",       "secp256k1",
                                    "brainpoolP224r1", "brainpoolP256r1", "brainpoolP320r1",
                                    "brainpoolP384r1", "brainpoolP512r1"};

class Groups : public MechanismTest {
 protected:
  // `how` takes `data`, which comes to `digest`.
  void expect_dsa(const Twins& key, CK_MECHANISM how, const Bytes& data, const Bytes& digest) {
    const Bytes ours = session.sign(how, key.private_key, data);
    for (const Bytes& signature : {ours, sign_in_parts(how, key.private_key, data, 9)}) {
      EXPECT_TRUE(reference::verify(key.openssl, {}, digest, reference::to_der(signature)));
    }
    expect_verifies(how, key.public_key, data,
                    reference::from_der(reference::sign(key.openssl, {}, digest), ours.size()));
    EXPECT_EQ(session.verify(how, key.public_key, data, Bytes(ours.size())), CKR_SIGNATURE_INVALID);
  }

  void expect_every_hash(const Twins& key, CK_MECHANISM_TYPE HashCase::* column) {
    for (const HashCase& hash : signature_hashes()) {
      SCOPED_TRACE(hash.name);
      expect_dsa(key, mechanism(hash.*column), sample(200), hash.of(sample(200)));
    }
  }

  void expect_ed25519(const char* seed, CK_EDDSA_PARAMS variant, const char* message,
                      const char* signature) {
    const CK_OBJECT_HANDLE key = session.create({{CKA_CLASS, CKO_PRIVATE_KEY},
                                                 {CKA_KEY_TYPE, CKK_EC_EDWARDS},
                                                 {CKA_EC_PARAMS, curve_oid("ED25519")},
                                                 {CKA_VALUE, hex(seed)}});
    const CK_MECHANISM how = mechanism(CKM_EDDSA, variant);
    EXPECT_EQ(to_hex(session.sign(how, key, hex(message))), signature);
    EXPECT_EQ(to_hex(sign_in_parts(how, key, hex(message), 2)), signature);
  }
};

CK_ECDH1_DERIVE_PARAMS ecdh(const Bytes& peer, CK_ULONG kdf = CKD_NULL, const Bytes& info = {}) {
  return {kdf, info.size(), in(info), peer.size(), in(peer)};
}

TEST_F(Groups, EcdsaAgreesWithOpenSslOnEveryCurve) {
  for (const char* curve : kWeierstrass) {
    SCOPED_TRACE(curve);
    const Twins key = curve_twins(curve);
    for (const std::size_t size : {20, 70}) {
      expect_dsa(key, mechanism(CKM_ECDSA), sample(size), sample(size));
    }
  }
  expect_every_hash(curve_twins("prime256v1"), &HashCase::ecdsa);
}

TEST_F(Groups, DsaAgreesWithOpenSslInAGeneratedGroup) {
  const Twins key = twins(CKM_DSA_KEY_PAIR_GEN, domain(CKM_DSA_PARAMETER_GEN, 1024));
  expect_dsa(key, mechanism(CKM_DSA), sample(20), sample(20));
  expect_every_hash(key, &HashCase::dsa);
}

TEST_F(Groups, EddsaEqualsOpenSsls) {
  const CK_MECHANISM how = mechanism(CKM_EDDSA);
  for (const char* curve : {"ED25519", "ED448"}) {
    const Twins key = curve_twins(curve);
    for (const Bytes& message : {Bytes(), sample(3000)}) {
      const Bytes expected = reference::sign_message(key.openssl, message);
      EXPECT_EQ(session.sign(how, key.private_key, message), expected);
      EXPECT_EQ(sign_in_parts(how, key.private_key, message, 999), expected);
      expect_verifies(how, key.public_key, message, expected);
    }
  }
}

TEST_F(Groups, EddsaMaySignInPlace) {
  const Twins key = curve_twins("ED25519");
  CK_MECHANISM how = mechanism(CKM_EDDSA);
  Bytes buffer = sample(64);
  CK_ULONG size = buffer.size();
  ASSERT_OK(p11().C_SignInit(session, &how, key.private_key));
  ASSERT_OK(p11().C_Sign(session, buffer.data(), size, buffer.data(), &size));
  EXPECT_EQ(buffer, reference::sign_message(key.openssl, sample(64)));
}

// RFC 8032, sections 7.2 and 7.3.
TEST_F(Groups, EddsaVariantsGiveThePublishedSignatures) {
  const Bytes foo = hex("666f6f");
  expect_ed25519("0305334e381af78f141cb666f6199f57bc3495335a256a95bd2a55bf546663f6",
                 {CK_FALSE, foo.size(), in(foo)}, "f726936d19c800494e3fdaff20b276a8",
                 "55a4cc2f70a54e04288c5f4cd1e45a7bb520b36292911876cada7323198dd87a"
                 "8b36950b95130022907a7fb7c4e9b2d5f6cca685a587b4b21f4b888e4e7edb0d");
  expect_ed25519("833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42", {CK_TRUE},
                 "616263",
                 "98a70222f0b8121aa9d30f813d683f809e462b469c7ff87639499bb94e6dae41"
                 "31f85042463c2a355a2003d062adf5aaa10b8c61e636062aaad11c2a26083406");
  CK_EDDSA_PARAMS prehashed{CK_TRUE};
  EXPECT_EQ(try_sign(mechanism(CKM_EDDSA, prehashed), curve_twins("ED448").private_key, foo),
            CKR_MECHANISM_PARAM_INVALID);
}

TEST_F(Groups, GnuTlsMayNameTheSignatureMechanismToMakeAKey) {
  const Twins key = twins(CKM_EDDSA, {{CKA_EC_PARAMS, curve_oid("ED25519")}});
  EXPECT_EQ(EVP_PKEY_is_a(key.openssl.get(), "ED25519"), 1);
}

TEST_F(Groups, EcdhAgreesWithOpenSslOnEveryCurve) {
  std::vector<std::string> curves(std::begin(kWeierstrass), std::end(kWeierstrass));
  curves.insert(curves.end(), {"X25519", "X448"});
  for (const std::string& curve : curves) {
    SCOPED_TRACE(curve);
    const Twins key = curve_twins(curve);
    const Twins peer = curve_twins(curve);
    const Bytes shared = reference::agree(peer.openssl, key.openssl);
    const Bytes raw = reference::public_value(peer.openssl);
    for (const Bytes& encoded : {raw, session.get(peer.public_key, CKA_EC_POINT)}) {
      auto parameter = ecdh(encoded);
      const CK_MECHANISM how = mechanism(CKM_ECDH1_DERIVE, parameter);
      EXPECT_EQ(derive(how, key.private_key), shared);
      EXPECT_EQ(derive(how, key.private_key, 16), slice(shared, shared.size() - 16, 16));
      EXPECT_EQ(try_derive(how, key.private_key, {{CKA_VALUE_LEN, 67}}), CKR_KEY_SIZE_RANGE);
    }
    const bool is_montgomery = curve.starts_with("X");
    const Bytes invalid = is_montgomery ? Bytes(raw.size()) : flipped(raw, raw.size() - 1);
    auto parameter = ecdh(invalid);
    EXPECT_EQ(try_derive(mechanism(CKM_ECDH1_DERIVE, parameter), key.private_key, {}),
              CKR_MECHANISM_PARAM_INVALID);
    if (is_montgomery) continue;
    parameter = ecdh(raw);
    EXPECT_EQ(derive(mechanism(CKM_ECDH1_COFACTOR_DERIVE, parameter), key.private_key), shared);
  }
}

TEST_F(Groups, EcdhKdfsEqualOpenSsls) {
  const Twins key = curve_twins("prime256v1");
  const Pkey peer = reference::peer_of(key.openssl);
  const Bytes point = reference::public_value(peer);
  const Bytes info = sample(11);
  for (const HashCase& hash : signature_hashes()) {
    const reference::Options options = {{"digest", hash.name},
                                        {"hexkey", to_hex(reference::agree(peer, key.openssl))},
                                        {"hexinfo", to_hex(info)}};
    for (const auto& [kdf, name] :
         {std::pair(hash.x963_kdf, "X963KDF"), std::pair(hash.sp800_kdf, "SSKDF")}) {
      auto parameter = ecdh(point, kdf, info);
      EXPECT_EQ(derive(mechanism(CKM_ECDH1_DERIVE, parameter), key.private_key, 77),
                reference::kdf(name, options, 77))
          << name << " " << hash.name;
    }
  }
}

TEST_F(Groups, DiffieHellmanAgreesWithOpenSsl) {
  BIGNUM* group_14 = BN_get_rfc3526_prime_2048(nullptr);
  Bytes prime(256);
  BN_bn2bin(group_14, prime.data());
  BN_free(group_14);
  const Twins key = twins(CKM_DH_PKCS_KEY_PAIR_GEN, {{CKA_PRIME, prime}, {CKA_BASE, Bytes{2}}});
  const Pkey peer = reference::peer_of(key.openssl);
  const Bytes value = reference::public_value(peer);
  EXPECT_EQ(derive(with_bytes(CKM_DH_PKCS_DERIVE, value), key.private_key),
            reference::agree(peer, key.openssl));
  for (const Bytes& invalid : {Bytes(), Bytes{1}, flipped(prime, 255), prime}) {
    EXPECT_EQ(try_derive(with_bytes(CKM_DH_PKCS_DERIVE, invalid), key.private_key, {}),
              CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(Groups, DiffieHellmanWorksInAGeneratedGroup) {
  const Twins key = twins(CKM_DH_PKCS_KEY_PAIR_GEN, domain(CKM_DH_PKCS_PARAMETER_GEN, 1024));
  const Pkey peer = reference::peer_of(key.openssl);
  const Bytes value = reference::public_value(peer);
  EXPECT_EQ(derive(with_bytes(CKM_DH_PKCS_DERIVE, value), key.private_key),
            reference::agree(peer, key.openssl));
}

TEST_F(Groups, PrivateKeysOfEveryTypeComeBackFromTheirWrapping) {
  const CK_OBJECT_HANDLE wrapping = secret(CKK_AES, sample(32));
  const Bytes iv = sample(16);
  for (const Twins& key :
       {rsa_twins(1024), curve_twins("secp384r1"), curve_twins("ED25519"), curve_twins("ED448"),
        curve_twins("X25519"), twins(CKM_DSA_KEY_PAIR_GEN, domain(CKM_DSA_PARAMETER_GEN, 1024))}) {
    const Template wanted{{CKA_CLASS, CKO_PRIVATE_KEY},
                          {CKA_KEY_TYPE, session.number(key.private_key, CKA_KEY_TYPE)}};
    for (const CK_MECHANISM how : {mechanism(CKM_AES_KEY_WRAP), mechanism(CKM_AES_KEY_WRAP_PAD),
                                   with_bytes(CKM_AES_CBC, iv), with_bytes(CKM_AES_CBC_PAD, iv)}) {
      const Bytes wrapped = wrap(how, wrapping, key.private_key);
      CK_OBJECT_HANDLE copy = 0;
      ASSERT_OK(try_unwrap(how, wrapping, wrapped, wanted, &copy));
      EXPECT_EQ(wrap(how, wrapping, copy), wrapped);
    }
  }
}

}  // namespace
}  // namespace qhsm::test
