#include <set>

#include "reference.hpp"

namespace qhsm::test {
namespace {

using Rsa = MechanismTest;

const reference::Options kRaw = {{"rsa_padding_mode", "none"}};

TEST_F(Rsa, Pkcs1SignaturesEqualOpenSsls) {
  const Twins key = rsa_twins(2048);
  const Bytes message = sample(300);
  for (const HashCase& hash : signature_hashes()) {
    SCOPED_TRACE(hash.name);
    const CK_MECHANISM how = mechanism(hash.rsa_pkcs1);
    const Bytes expected = reference::sign(key.openssl, {{"digest", hash.name}}, hash.of(message));
    EXPECT_EQ(session.sign(how, key.private_key, message), expected);
    EXPECT_EQ(sign_in_parts(how, key.private_key, message, 70), expected);
    expect_verifies(how, key.public_key, message, expected);
  }
  const CK_MECHANISM bare = mechanism(CKM_RSA_PKCS);
  const Bytes longest = sample(245);
  const Bytes expected = reference::sign(key.openssl, {}, longest);
  EXPECT_EQ(session.sign(bare, key.private_key, longest), expected);
  expect_verifies(bare, key.public_key, longest, expected);
  EXPECT_EQ(try_sign(bare, key.private_key, sample(246)), CKR_DATA_LEN_RANGE);
}

// At 8n + 1 bits the encoded message is a byte shorter than the modulus.
TEST_F(Rsa, PssAgreesWithOpenSslAtEverySaltLengthAndOddSizes) {
  const Bytes message = sample(100);
  for (const int bits : {1024, 1025, 1031}) {
    const Twins key = rsa_twins(bits);
    for (const HashCase& hash : signature_hashes()) {
      const std::size_t longest = (bits + 6) / 8 - hash.size() - 2;
      for (const std::size_t salt : {std::size_t{0}, std::size_t{20}, longest}) {
        SCOPED_TRACE(testing::Message() << bits << " " << hash.name << " " << salt);
        const bool mixed = salt == 20;
        CK_RSA_PKCS_PSS_PARAMS pss{hash.digest, mixed ? CKG_MGF1_SHA1 : hash.mgf1, salt};
        const reference::Options options = {{"rsa_padding_mode", "pss"},
                                            {"digest", hash.name},
                                            {"rsa_mgf1_md", mixed ? "SHA1" : hash.name},
                                            {"rsa_pss_saltlen", std::to_string(salt)}};
        const CK_MECHANISM hashing = mechanism(hash.rsa_pss, pss);
        const CK_MECHANISM bare = mechanism(CKM_RSA_PKCS_PSS, pss);
        const Bytes digest = hash.of(message);
        for (const Bytes& ours : {sign_in_parts(hashing, key.private_key, message, 33),
                                  session.sign(bare, key.private_key, digest)}) {
          EXPECT_TRUE(reference::verify(key.openssl, options, digest, ours));
        }
        const Bytes theirs = reference::sign(key.openssl, options, digest);
        expect_verifies(hashing, key.public_key, message, theirs);
        pss.sLen = salt == 0 ? 1 : salt - 1;
        EXPECT_EQ(session.verify(bare, key.public_key, digest, theirs), CKR_SIGNATURE_INVALID);
      }
      CK_RSA_PKCS_PSS_PARAMS too_long{hash.digest, hash.mgf1, longest + 1};
      EXPECT_EQ(try_sign(mechanism(hash.rsa_pss, too_long), key.private_key, message),
                CKR_MECHANISM_PARAM_INVALID);
    }
  }
}

TEST_F(Rsa, PssRefusesParametersThatDoNotFit) {
  const CK_OBJECT_HANDLE key = session.generate_rsa(1024).private_key;
  for (CK_RSA_PKCS_PSS_PARAMS pss : {CK_RSA_PKCS_PSS_PARAMS{CKM_SHA384, CKG_MGF1_SHA256, 32},
                                     {CKM_SHA256, 0, 32},
                                     {CKM_SHA256, CKG_MGF1_SHA256, ULONG_MAX - 5}}) {
    EXPECT_EQ(try_sign(mechanism(CKM_SHA256_RSA_PKCS_PSS, pss), key, sample(32)),
              CKR_MECHANISM_PARAM_INVALID);
  }
  CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA256, CKG_MGF1_SHA256, 32};
  EXPECT_EQ(try_sign(mechanism(CKM_RSA_PKCS_PSS, pss), key, sample(31)), CKR_DATA_LEN_RANGE);
}

TEST_F(Rsa, RawOperationsEqualOpenSsls) {
  const Twins key = rsa_twins(1024);
  const CK_MECHANISM raw = mechanism(CKM_RSA_X_509);
  const Bytes number = sample(100);
  const Bytes block = concat({Bytes(28), number});
  const Bytes signature = reference::sign(key.openssl, kRaw, block);
  EXPECT_EQ(session.sign(raw, key.private_key, number), signature);
  expect_verifies(raw, key.public_key, number, signature);
  const Bytes encrypted = reference::encrypt(key.openssl, kRaw, block);
  EXPECT_EQ(session.encrypt(raw, key.public_key, number), encrypted);
  EXPECT_EQ(session.decrypt(raw, key.private_key, encrypted), block);

  const Bytes modulus = session.get(key.public_key, CKA_MODULUS);
  EXPECT_EQ(try_sign(raw, key.private_key, modulus), CKR_DATA_INVALID);
  EXPECT_EQ(try_encrypt(raw, key.public_key, modulus), CKR_DATA_INVALID);
  EXPECT_EQ(try_decrypt(raw, key.private_key, modulus), CKR_ENCRYPTED_DATA_INVALID);
  EXPECT_EQ(try_decrypt(raw, key.private_key, number), CKR_ENCRYPTED_DATA_LEN_RANGE);
  EXPECT_EQ(session.verify(raw, key.public_key, number, modulus), CKR_SIGNATURE_INVALID);
}

TEST_F(Rsa, RecoversWhatWasSigned) {
  const Twins key = rsa_twins(1024);
  CK_MECHANISM how = mechanism(CKM_RSA_PKCS);
  const auto recover = [&](const Bytes& signature, Bytes& out) {
    must(p11().C_VerifyRecoverInit(session, &how, key.public_key), "C_VerifyRecoverInit");
    CK_ULONG size = 128;
    out.resize(size);
    const CK_RV rv = p11().C_VerifyRecover(session, in(signature), 128, out.data(), &size);
    out.resize(size);
    return rv;
  };
  Bytes recovered;
  for (const Bytes& message : {Bytes{0}, sample(20), Bytes(117)}) {
    Bytes signature(128);
    CK_ULONG size = signature.size();
    ASSERT_OK(p11().C_SignRecoverInit(session, &how, key.private_key));
    ASSERT_OK(p11().C_SignRecover(session, in(message), message.size(), signature.data(), &size));
    EXPECT_EQ(signature, reference::sign(key.openssl, {}, message));
    EXPECT_OK(recover(signature, recovered));
    EXPECT_EQ(recovered, message);
  }
  const Bytes short_padding = concat({hex("0001ffffffffffffff00"), Bytes(118)});
  const Bytes signature = reference::sign(key.openssl, kRaw, short_padding);
  EXPECT_EQ(recover(signature, recovered), CKR_SIGNATURE_INVALID);
  how = mechanism(CKM_RSA_X_509);
  EXPECT_OK(recover(signature, recovered));
  EXPECT_EQ(recovered, short_padding);
}

TEST_F(Rsa, OaepAgreesWithOpenSslForEveryHashAndLabel) {
  const Twins key = rsa_twins(1536);
  for (const HashCase& hash : hashes()) {
    if (hash.digest == CKM_MD5) continue;
    for (const Bytes& label : {Bytes(), sample(40)}) {
      SCOPED_TRACE(hash.name);
      const bool mixed = hash.mgf1 == 0 || !label.empty();
      CK_RSA_PKCS_OAEP_PARAMS oaep{hash.digest, mixed ? CKG_MGF1_SHA1 : hash.mgf1,
                                   CKZ_DATA_SPECIFIED, in(label), label.size()};
      reference::Options options = {{"rsa_padding_mode", "oaep"},
                                    {"rsa_oaep_md", hash.name},
                                    {"rsa_mgf1_md", mixed ? "SHA1" : hash.name}};
      if (!label.empty()) options.emplace_back("rsa_oaep_label", to_hex(label));
      const CK_MECHANISM how = mechanism(CKM_RSA_PKCS_OAEP, oaep);
      const std::size_t longest = 192 - 2 * hash.size() - 2;
      for (const Bytes& message : {Bytes(), Bytes{0, 1, 0}, sample(longest)}) {
        const Bytes ours = session.encrypt(how, key.public_key, message);
        EXPECT_EQ(reference::decrypt(key.openssl, options, ours), message);
        const Bytes theirs = reference::encrypt(key.openssl, options, message);
        EXPECT_EQ(decrypt_in_parts(how, key.private_key, theirs, 100), message);
      }
      EXPECT_EQ(try_encrypt(how, key.public_key, sample(longest + 1)), CKR_DATA_LEN_RANGE);
      const Bytes encrypted = session.encrypt(how, key.public_key, sample(5));
      const Bytes other_label = sample(3);
      oaep.pSourceData = in(other_label);
      oaep.ulSourceDataLen = other_label.size();
      EXPECT_EQ(try_decrypt(how, key.private_key, encrypted), CKR_ENCRYPTED_DATA_INVALID);
    }
  }
}

TEST_F(Rsa, Pkcs1EncryptionAgreesWithOpenSsl) {
  const Twins key = rsa_twins(1024);
  const CK_MECHANISM how = mechanism(CKM_RSA_PKCS);
  for (const Bytes& message : {Bytes(), Bytes(3), sample(117)}) {
    const Bytes ours = session.encrypt(how, key.public_key, message);
    EXPECT_NE(ours, session.encrypt(how, key.public_key, message));
    EXPECT_EQ(reference::decrypt(key.openssl, {}, ours), message);
    EXPECT_EQ(session.decrypt(how, key.private_key, reference::encrypt(key.openssl, {}, message)),
              message);
  }
  EXPECT_EQ(try_encrypt(how, key.public_key, sample(118)), CKR_DATA_LEN_RANGE);
}

TEST_F(Rsa, BadPkcs1PaddingGivesAMadeUpMessageThatIsTheSameEachTime) {
  const Twins key = rsa_twins(1024);
  const CK_MECHANISM how = mechanism(CKM_RSA_PKCS);
  const Template aes{{CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE_LEN, 16}};
  std::set<Bytes> keys;
  std::set<std::size_t> sizes;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Bytes bad =
        reference::encrypt(key.openssl, kRaw, concat({hex("0003"), sample(126, seed)}));
    const Bytes made_up = session.decrypt(how, key.private_key, bad);
    EXPECT_EQ(session.decrypt(how, key.private_key, bad), made_up);
    sizes.insert(made_up.size());
    const Bytes value = unwrap_value(how, key.private_key, bad, aes);
    EXPECT_EQ(value.size(), 16U);
    EXPECT_EQ(unwrap_value(how, key.private_key, bad, aes), value);
    keys.insert(value);
  }
  EXPECT_EQ(keys.size(), 20U);
  EXPECT_GT(sizes.size(), 5U);
}

TEST_F(Rsa, WrapsSecretKeysAsItEncrypts) {
  const Twins key = rsa_twins(1024);
  const Bytes value = sample(24);
  const CK_OBJECT_HANDLE content = secret(CKK_AES, value);
  CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA_1, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED};
  for (const auto& [how, padding] : {std::pair(mechanism(CKM_RSA_PKCS), "pkcs1"),
                                     std::pair(mechanism(CKM_RSA_PKCS_OAEP, oaep), "oaep")}) {
    const reference::Options options = {{"rsa_padding_mode", padding}};
    EXPECT_EQ(reference::decrypt(key.openssl, options, wrap(how, key.public_key, content)), value);
    const Bytes theirs = reference::encrypt(key.openssl, options, value);
    EXPECT_EQ(unwrap_value(how, key.private_key, theirs), value);
    EXPECT_EQ(unwrap_value(how, key.private_key, theirs, {{CKA_VALUE_LEN, 24}}), value);
    EXPECT_EQ(try_wrap(how, key.public_key, key.private_key), CKR_KEY_NOT_WRAPPABLE);
    EXPECT_EQ(try_wrap(how, key.public_key, secret(CKK_GENERIC_SECRET, sample(118))),
              CKR_KEY_SIZE_RANGE);
  }
}

TEST_F(Rsa, AesKeyWrapIsAnOaepKeyAndThenKwp) {
  const Twins key = rsa_twins(1024);
  const reference::Options options = {{"rsa_padding_mode", "oaep"}, {"rsa_oaep_md", "SHA256"}};
  CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED};
  CK_RSA_AES_KEY_WRAP_PARAMS parameter{192, &oaep};
  const CK_MECHANISM how = mechanism(CKM_RSA_AES_KEY_WRAP, parameter);
  const CK_MECHANISM kwp = mechanism(CKM_AES_KEY_WRAP_KWP);
  const Bytes value = sample(1001);

  const Bytes ours = wrap(how, key.public_key, secret(CKK_GENERIC_SECRET, value));
  const Bytes transport = reference::decrypt(key.openssl, options, slice(ours, 0, 128));
  ASSERT_EQ(transport.size(), 24U);
  const Bytes body = slice(ours, 128, ours.size() - 128);
  EXPECT_EQ(session.decrypt(kwp, secret(CKK_AES, transport), body), value);

  const Bytes theirs = concat({reference::encrypt(key.openssl, options, transport), body});
  EXPECT_EQ(unwrap_value(how, key.private_key, theirs), value);
  for (const std::size_t at : {100, 500}) {
    EXPECT_EQ(try_unwrap(how, key.private_key, flipped(theirs, at), {}), CKR_WRAPPED_KEY_INVALID);
  }
  EXPECT_EQ(try_unwrap(how, key.private_key, slice(theirs, 0, 128), {}), CKR_WRAPPED_KEY_LEN_RANGE);
  parameter.pOAEPParams = nullptr;
  EXPECT_EQ(try_unwrap(how, key.private_key, theirs, {}), CKR_MECHANISM_PARAM_INVALID);
}

}  // namespace
}  // namespace qhsm::test
