// What every backend promises, through the module. OpenSSL judges each result.
#include <openssl/rsa.h>

#include <algorithm>
#include <future>
#include <set>

#include "support/process.hpp"
#include "threshold/local_group.hpp"
#include "threshold/oracle.hpp"
#include "tpm/swtpm.hpp"

namespace qhsm::test {
namespace {

const std::vector<std::string> kSplitKinds = {"rsa1024", "prime256v1", "secp384r1", "ED25519"};
const std::vector<std::string> kWholeOnlyKinds = {"secp521r1", "secp256k1", "ED448", "X25519",
                                                  "X448"};
const std::vector<std::string> kOneOfEachProtocol = {"rsa1024", "prime256v1", "ED25519"};

class Backends : public ModuleTest, public ::testing::WithParamInterface<std::string> {
 protected:
  std::vector<std::string> init_options() override {
    if (GetParam() == "hedged") return {};
    if (GetParam() == "tpm") return {"--backend", "tpm", "--tcti", tpm_.emplace().tcti()};
    const Shape shape = splits() ? Shape{.nodes = 3, .threshold = 2, .epoch_seconds = 1}
                                 : Shape{.nodes = 1, .threshold = 1, .unix_sockets = true};
    return group_.emplace(shape).token_options();
  }

  bool splits() const { return GetParam() == "threshold"; }
  bool keeps_keys_elsewhere() const { return splits() || GetParam() == "remote"; }

  std::vector<std::string> kinds() const {
    std::vector<std::string> all = kSplitKinds;
    if (!splits()) all.insert(all.end(), kWholeOnlyKinds.begin(), kWholeOnlyKinds.end());
    return all;
  }

  void expect_works(const TokenKey& key) const {
    SCOPED_TRACE(key.kind);
    if (session.flag(key.handle, CKA_SIGN)) {
      EXPECT_OK(try_signing(session, key));
    }
    if (session.flag(key.handle, CKA_DERIVE)) {
      EXPECT_OK(try_agreeing(session, key));
    }
  }

  std::set<CK_MECHANISM_TYPE> listed(CK_SLOT_ID of) const {
    std::vector<CK_MECHANISM_TYPE> types(1000);
    CK_ULONG count = types.size();
    must(p11().C_GetMechanismList(of, types.data(), &count), "C_GetMechanismList");
    return {types.begin(), types.begin() + static_cast<long>(count)};
  }

 private:
  std::optional<Swtpm> tpm_;
  std::optional<LocalGroup> group_;
};

TEST_P(Backends, GeneratedAndImportedKeysWorkAndOutliveTheProcess) {
  std::vector<TokenKey> generated;
  std::vector<TokenKey> imported;
  for (const std::string& kind : kinds()) {
    expect_works(generated.emplace_back(generate_key(session, kind, {{CKA_ID, "made"}})));
    expect_works(imported.emplace_back(import_key(session, kind, {{CKA_ID, "given"}})));
    EXPECT_TRUE(session.flag(generated.back().handle, CKA_LOCAL));
    EXPECT_FALSE(session.flag(imported.back().handle, CKA_LOCAL));
  }
  restart();
  for (const TokenKey& key : generated) expect_works(find_again(session, key, {{CKA_ID, "made"}}));
  for (const TokenKey& key : imported) expect_works(find_again(session, key, {{CKA_ID, "given"}}));
}

TEST_P(Backends, RsaWorksAtEverySize) {
  for (const char* kind : {"rsa1032", "rsa3072"}) expect_works(import_key(session, kind));
  expect_works(generate_key(session, "rsa4096"));
  expect_works(import_key(session, "rsa1024", openssl_rsa_key(1024, 17)));
}

TEST_P(Backends, RsaSignsWithEveryPadding) {
  const TokenKey key = generate_key(session, "rsa2048");
  const ByteView message = bytes_of("message");
  for (const auto& [type, name] :
       std::map<CK_MECHANISM_TYPE, const char*>{{CKM_SHA1_RSA_PKCS, "SHA1"},
                                                {CKM_SHA224_RSA_PKCS, "SHA224"},
                                                {CKM_SHA384_RSA_PKCS, "SHA384"},
                                                {CKM_SHA512_RSA_PKCS, "SHA512"}}) {
    const Bytes signature = session.sign(mechanism(type), key.handle, message);
    EXPECT_TRUE(openssl_verifies(*key.public_key, name, message, signature)) << name;
  }
  CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA256, CKG_MGF1_SHA256, 32};
  EXPECT_TRUE(
      openssl_verifies(*key.public_key, "SHA256", message,
                       session.sign(mechanism(CKM_SHA256_RSA_PKCS_PSS, pss), key.handle, message),
                       RSA_PKCS1_PSS_PADDING));

  Bytes largest = session.get(key.handle, CKA_MODULUS);
  --largest.back();
  Bytes one(256);
  one.back() = 1;
  for (const Bytes& block : {Bytes(256), one, largest}) {
    const Bytes signature = session.sign(mechanism(CKM_RSA_X_509), key.handle, block);
    EXPECT_EQ(openssl_encrypt(*key.public_key, RSA_NO_PADDING, signature), block);
    EXPECT_EQ(session.decrypt(mechanism(CKM_RSA_X_509), key.handle, block), signature);
  }
}

TEST_P(Backends, RsaDecryptsAndUnwraps) {
  const TokenKey key = import_key(session, "rsa2048");
  const Bytes secret(32, 0x5a);
  CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED, nullptr, 0};
  for (auto [how, padding] : {std::pair{mechanism(CKM_RSA_PKCS), RSA_PKCS1_PADDING},
                              {mechanism(CKM_RSA_PKCS_OAEP, oaep), RSA_PKCS1_OAEP_PADDING}}) {
    const Bytes ciphertext = openssl_encrypt(*key.public_key, padding, secret);
    EXPECT_EQ(session.decrypt(how, key.handle, ciphertext), secret);

    const Template aes{{CKA_CLASS, CKO_SECRET_KEY},
                       {CKA_KEY_TYPE, CKK_AES},
                       {CKA_SENSITIVE, false},
                       {CKA_EXTRACTABLE, true}};
    CK_OBJECT_HANDLE unwrapped = 0;
    ASSERT_OK(p11().C_UnwrapKey(session, &how, key.handle, in(ciphertext), ciphertext.size(),
                                aes.data(), aes.size(), &unwrapped));
    EXPECT_EQ(session.get(unwrapped, CKA_VALUE), secret);
  }
}

TEST_P(Backends, BadPaddingGivesTheSamePlaintextEachTime) {
  const TokenKey key = generate_key(session, "rsa1024");
  const Bytes bad = openssl_encrypt(*key.public_key, RSA_NO_PADDING, Bytes(128, 0x01));
  const Bytes made_up = session.decrypt(mechanism(CKM_RSA_PKCS), key.handle, bad);
  restart();
  EXPECT_EQ(session.decrypt(mechanism(CKM_RSA_PKCS), find_again(session, key).handle, bad),
            made_up);
}

TEST_P(Backends, EcdsaTakesDigestsOfAnyLengthAndValue) {
  for (const char* curve : {"prime256v1", "secp384r1"}) {
    const TokenKey key = generate_key(session, curve);
    for (const Bytes& digest : {Bytes(32), Bytes(20, 7), Bytes(32, 0xff), Bytes(64, 0xff)}) {
      const Bytes signature = session.sign(mechanism(CKM_ECDSA), key.handle, digest);
      EXPECT_TRUE(openssl_verifies(*key.public_key, nullptr, digest, signature)) << curve;
    }
  }
}

TEST_P(Backends, Ed25519TakesEmptyAndLongMessages) {
  const TokenKey key = generate_key(session, "ED25519");
  for (const std::size_t size : {0, 1, 1 << 20}) {
    const Bytes message(size, 'm');
    const Bytes signature = session.sign(mechanism(CKM_EDDSA), key.handle, message);
    EXPECT_TRUE(openssl_verifies(*key.public_key, nullptr, message, signature)) << size;
  }
}

TEST_P(Backends, DsaAndDiffieHellmanWorkWhereTheyAreListed) {
  const OpensslKey dsa = openssl_key_in_group("DSA");
  const OpensslKey dh = openssl_key_in_group("DH");
  const auto import = [&](const EVP_PKEY& key, const Template& more, CK_OBJECT_HANDLE* handle) {
    return session.try_create(Template{{CKA_CLASS, CKO_PRIVATE_KEY},
                                       {CKA_PRIME, number_in(key, "p")},
                                       {CKA_BASE, number_in(key, "g")},
                                       {CKA_VALUE, number_in(key, "priv")}} +
                                  more,
                              handle);
  };
  CK_OBJECT_HANDLE signing = 0;
  CK_OBJECT_HANDLE agreeing = 0;
  const CK_RV expected = splits() ? CKR_ATTRIBUTE_VALUE_INVALID : CKR_OK;
  ASSERT_EQ(import(*dsa, {{CKA_KEY_TYPE, CKK_DSA}, {CKA_SUBPRIME, number_in(*dsa, "q")}}, &signing),
            expected);
  ASSERT_EQ(import(*dh, {{CKA_KEY_TYPE, CKK_DH}, {CKA_DERIVE, true}}, &agreeing), expected);
  if (splits()) return;

  const ByteView message = bytes_of("message");
  EXPECT_TRUE(openssl_verifies(*dsa, "SHA256", message,
                               session.sign(mechanism(CKM_DSA_SHA256), signing, message)));
  const OpensslKey peer = openssl_key_in_group("DH");
  Bytes value = number_in(*peer, "pub");
  EXPECT_OK(try_deriving(session, {CKM_DH_PKCS_DERIVE, value.data(), value.size()}, agreeing, *peer,
                         *dh));
}

// keytool makes a session key, signs a certificate with it, and stores a copy.
TEST_P(Backends, AStoredCopyOutlivesItsSessionKey) {
  std::vector<TokenKey> keys;
  for (const std::string& kind : kOneOfEachProtocol) {
    const TokenKey& key = keys.emplace_back(generate_key(session, kind, {{CKA_TOKEN, false}}));
    expect_works(key);
    session.copy(key.handle, {{CKA_TOKEN, true}, {CKA_ID, "alias"}});
    ASSERT_OK(p11().C_DestroyObject(session, key.handle));
  }
  restart();
  for (const TokenKey& key : keys) expect_works(find_again(session, key, {{CKA_ID, "alias"}}));
}

// NSS names a key after making it; keytool renames one by copying it and destroying the original.
TEST_P(Backends, AKeySurvivesRenamingAndTheLossOfACopy) {
  const TokenKey key = generate_key(session, "rsa1024");
  ASSERT_OK(session.set(key.handle, {{CKA_ID, "first"}, {CKA_SUBJECT, Bytes{0x30, 0}}}));
  expect_works(key);
  ASSERT_OK(p11().C_DestroyObject(session, session.copy(key.handle, {{CKA_TOKEN, false}})));
  expect_works(key);
  session.copy(key.handle, {{CKA_ID, "second"}});
  ASSERT_OK(p11().C_DestroyObject(session, key.handle));
  restart();
  const TokenKey renamed = find_again(session, key, {{CKA_ID, "second"}});
  expect_works(renamed);

  ASSERT_OK(p11().C_DestroyObject(session, renamed.handle));
  EXPECT_EQ(try_signing(session, renamed), CKR_KEY_HANDLE_INVALID);
  restart();
  EXPECT_TRUE(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).empty());
}

TEST_P(Backends, SessionKeysEndWithTheirSession) {
  const Session other(slot);
  const TokenKey key = import_key(other, "prime256v1", {{CKA_TOKEN, false}});
  expect_works(key);
  ASSERT_OK(p11().C_CloseSession(other));
  EXPECT_EQ(try_signing(session, key), CKR_KEY_HANDLE_INVALID);
}

TEST_P(Backends, ParentAndChildrenSignAtOnce) {
  std::vector<TokenKey> keys;
  keys.reserve(std::size(kOneOfEachProtocol) + 1);
  for (const std::string& kind : kOneOfEachProtocol) keys.push_back(generate_key(session, kind));
  keys.push_back(generate_key(session, "secp384r1", {{CKA_TOKEN, false}}));
  const auto failures = [&](std::size_t count) {
    int failed = 0;
    for (std::size_t i = 0; i < 20; ++i) failed += try_signing(session, keys[i % count]) != CKR_OK;
    return failed;
  };
  ASSERT_EQ(failures(4), 0);
  Child inheriting([&] { return failures(4) + (p11().C_Finalize(nullptr) != CKR_OK); });
  Child starting_again([&] {
    must(p11().C_Initialize(nullptr), "C_Initialize");
    session = Session(slot_of("test"));
    must(session.login(), "C_Login");
    for (int i = 0; i < 3; ++i) keys[i] = find_again(session, keys[i]);
    return failures(3);
  });
  EXPECT_EQ(failures(4), 0);
  EXPECT_EQ(inheriting.wait(), 0);
  EXPECT_EQ(starting_again.wait(), 0);
  EXPECT_EQ(failures(4), 0) << "a child took the parent's connections or session key with it";
}

TEST_P(Backends, ThreadsMakeAndUseKeysAtOnce) {
  const TokenKey shared = generate_key(session, "rsa1024");
  std::vector<std::future<void>> threads;
  threads.reserve(6);
  for (std::size_t i = 0; i < 6; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] {
      const Session own(slot);
      const TokenKey key = generate_key(own, kOneOfEachProtocol[i % 3]);
      for (int round = 0; round < 10; ++round) {
        must(try_signing(own, key), "signing with the thread's key");
        must(try_signing(own, shared), "signing with the shared key");
      }
    }));
  }
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).size(), 7U);
}

TEST_P(Backends, ListsExactlyWhatItCanDo) {
  home.init_token("reference");
  restart();
  const std::set<CK_MECHANISM_TYPE> whole = listed(slot_of("reference"));
  const std::set<CK_MECHANISM_TYPE> offered = listed(slot);
  if (!splits()) {
    EXPECT_EQ(offered, whole);
    return;
  }
  EXPECT_TRUE(std::ranges::includes(whole, offered));
  for (const CK_MECHANISM_TYPE type :
       {CKM_RSA_PKCS, CKM_RSA_X_509, CKM_RSA_PKCS_OAEP, CKM_SHA256_RSA_PKCS_PSS, CKM_ECDSA,
        CKM_EDDSA, CKM_ECDH1_DERIVE, CKM_AES_GCM}) {
    EXPECT_TRUE(offered.contains(type)) << std::hex << type;
  }
  for (const CK_MECHANISM_TYPE type : {CKM_DSA_KEY_PAIR_GEN, CKM_DH_PKCS_KEY_PAIR_GEN,
                                       CKM_DH_PKCS_DERIVE, CKM_EC_MONTGOMERY_KEY_PAIR_GEN}) {
    EXPECT_FALSE(offered.contains(type)) << std::hex << type;
  }
  CK_MECHANISM_INFO info;
  ASSERT_OK(p11().C_GetMechanismInfo(slot, CKM_RSA_PKCS_KEY_PAIR_GEN, &info));
  EXPECT_EQ(info.ulMinKeySize, 1024U);
  EXPECT_EQ(info.ulMaxKeySize, 4096U);
}

TEST_P(Backends, AKeyThatItCannotHoldIsRefusedAndKeptNowhere) {
  const auto import = [&](const OpensslKey& key) {
    return session.try_create(private_template(*key) + Template{{CKA_TOKEN, true}});
  };
  for (const std::string& kind : kWholeOnlyKinds) {
    const CK_RV refusal =
        kind.starts_with('X') ? CKR_ATTRIBUTE_VALUE_INVALID : CKR_CURVE_NOT_SUPPORTED;
    EXPECT_EQ(import(openssl_key(kind)), splits() ? refusal : CKR_OK) << kind;
  }
  EXPECT_EQ(import(openssl_rsa_key(1024, 3)), splits() ? CKR_ATTRIBUTE_VALUE_INVALID : CKR_OK);
  EXPECT_EQ(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).size(),
            splits() ? 0 : kWholeOnlyKinds.size() + 1);
}

TEST_P(Backends, OnlyAKeyOnThisMachineCanBeExtractable) {
  const OpensslKey key = openssl_key("rsa1024");
  CK_OBJECT_HANDLE handle = 0;
  const CK_RV rv = session.try_create(
      private_template(*key) + Template{{CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}}, &handle);
  ASSERT_EQ(rv, keeps_keys_elsewhere() ? CKR_TEMPLATE_INCONSISTENT : CKR_OK);
  if (rv == CKR_OK) {
    EXPECT_EQ(session.get(handle, CKA_PRIME_1), number_in(*key, "rsa-factor1"));
  } else {
    EXPECT_ANY_THROW(generate_key(session, "prime256v1", {{CKA_EXTRACTABLE, true}}));
  }
}

INSTANTIATE_TEST_SUITE_P(, Backends, ::testing::Values("hedged", "tpm", "threshold", "remote"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace qhsm::test
