#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using Objects = ModuleTest;
using Handles = std::vector<CK_OBJECT_HANDLE>;

const Template kStored{{CKA_TOKEN, true}};
const Template kData{{CKA_CLASS, CKO_DATA}, {CKA_LABEL, "note"}, {CKA_VALUE, "text"}};
const Template kAes{
    {CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE, Bytes(16, 1)}};
const Template kCertificate{{CKA_CLASS, CKO_CERTIFICATE},
                            {CKA_CERTIFICATE_TYPE, CKC_X_509},
                            {CKA_SUBJECT, "subject"},
                            {CKA_VALUE, "abc"}};

CK_RV read(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) {
  CK_ATTRIBUTE wanted{type, nullptr, 0};
  return p11().C_GetAttributeValue(session, object, &wanted, 1);
}

TEST_F(Objects, DefaultsAreSafe) {
  const KeyHandles pair = session.generate_rsa(1024);
  for (const CK_OBJECT_HANDLE key : {pair.private_key, session.create(kAes)}) {
    EXPECT_TRUE(session.flag(key, CKA_PRIVATE));
    EXPECT_TRUE(session.flag(key, CKA_SENSITIVE));
    EXPECT_FALSE(session.flag(key, CKA_EXTRACTABLE));
    EXPECT_TRUE(session.flag(key, CKA_DECRYPT));
  }
  EXPECT_TRUE(session.flag(pair.private_key, CKA_NEVER_EXTRACTABLE));
  EXPECT_EQ(read(session, pair.private_key, CKA_PRIME_1), CKR_ATTRIBUTE_SENSITIVE);
  EXPECT_FALSE(session.flag(pair.public_key, CKA_PRIVATE));
  EXPECT_FALSE(session.flag(session.create(kCertificate), CKA_PRIVATE));
  EXPECT_EQ(to_hex(session.get(session.create(kCertificate), CKA_CHECK_VALUE)), "a9993e");
}

TEST_F(Objects, ATemplateThatNamesAUseGetsOnlyThose) {
  const CK_OBJECT_HANDLE key = session.create(kAes + Template{{CKA_ENCRYPT, true}});
  EXPECT_FALSE(session.flag(key, CKA_DECRYPT));
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  EXPECT_EQ(p11().C_DecryptInit(session, &ecb, key), CKR_KEY_FUNCTION_NOT_PERMITTED);
  const CK_OBJECT_HANDLE other = session.create(kAes + Template{{CKA_ENCRYPT, false}});
  EXPECT_TRUE(session.flag(other, CKA_DECRYPT));
  EXPECT_FALSE(session.flag(other, CKA_ENCRYPT));
  EXPECT_FALSE(session.flag(other, CKA_WRAP));
}

TEST_F(Objects, BadTemplatesGetTheirCodeAndLeaveNothing) {
  const std::pair<Template, CK_RV> cases[] = {
      {{{CKA_LABEL, "x"}}, CKR_TEMPLATE_INCOMPLETE},
      {{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}}, CKR_TEMPLATE_INCOMPLETE},
      {{{CKA_CLASS, 0x777}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {{{CKA_CLASS, CKO_DATA}, {CKA_LABEL, "a"}, {CKA_LABEL, "b"}}, CKR_TEMPLATE_INCONSISTENT},
      {kData + Template{{CKA_MODULUS, "n"}}, CKR_ATTRIBUTE_TYPE_INVALID},
      {kData + Template{{0x7777, "n"}}, CKR_ATTRIBUTE_TYPE_INVALID},
      {kData + Template{{CKA_PRIVATE, 1}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {kData + Template{{CKA_VALUE, Bytes(16 << 20)}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {kAes + Template{{CKA_VALUE, Bytes(15)}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {kAes + Template{{CKA_VALUE_LEN, 32}}, CKR_TEMPLATE_INCONSISTENT},
      {kAes + Template{{CKA_CHECK_VALUE, "abc"}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {kAes + Template{{CKA_START_DATE, "2031"}}, CKR_ATTRIBUTE_VALUE_INVALID},
      {kAes + Template{{CKA_LOCAL, true}}, CKR_ATTRIBUTE_READ_ONLY},
      {kAes + Template{{CKA_TRUSTED, true}}, CKR_ATTRIBUTE_READ_ONLY},
  };
  for (const auto& [object, rv] : cases) {
    EXPECT_EQ(session.try_create(object), rv) << &object - &cases[0].first;
    EXPECT_NE(session.try_create(object + kStored + Template{{CKA_UNIQUE_ID, "x"}}), CKR_OK);
  }
  EXPECT_EQ(session.find({}), Handles{});
}

TEST_F(Objects, AnInconsistentKeyIsRefused) {
  const auto open = Template{{CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}};
  const auto key =
      session.generate_pair(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN), {{CKA_MODULUS_BITS, 1024}}, open)
          .private_key;
  Template parts{{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_KEY_TYPE, CKK_RSA}};
  const CK_ATTRIBUTE_TYPE types[] = {CKA_MODULUS,    CKA_PUBLIC_EXPONENT, CKA_PRIVATE_EXPONENT,
                                     CKA_PRIME_1,    CKA_PRIME_2,         CKA_EXPONENT_1,
                                     CKA_EXPONENT_2, CKA_COEFFICIENT};
  for (const auto type : types) parts = parts + Template{{type, session.get(key, type)}};
  EXPECT_OK(session.try_create(parts));
  for (const auto type : types) {
    Bytes wrong = session.get(key, type);
    wrong.back() ^= 2;
    const CK_RV rv = session.try_create(parts + Template{{type, wrong}});
    EXPECT_TRUE(rv == CKR_TEMPLATE_INCONSISTENT || rv == CKR_ATTRIBUTE_VALUE_INVALID) << type;
  }
}

TEST_F(Objects, AKeyPairIsMadeWholeOrNotAtAll) {
  CK_MECHANISM how = mechanism(CKM_EC_KEY_PAIR_GEN);
  const Template public_key = kStored + Template{{CKA_EC_PARAMS, curve_oid("prime256v1")}};
  const Template private_key = kStored + Template{{CKA_EC_PARAMS, curve_oid("secp384r1")}};
  KeyHandles pair;
  EXPECT_EQ(p11().C_GenerateKeyPair(session, &how, public_key.data(), public_key.size(),
                                    private_key.data(), private_key.size(), &pair.public_key,
                                    &pair.private_key),
            CKR_TEMPLATE_INCONSISTENT);
  EXPECT_EQ(session.find({}), Handles{});
}

TEST_F(Objects, EverySettableAttributeSurvivesARestart) {
  const std::vector<Field> fields{
      {CKA_LABEL, "'; DROP TABLE x;--\n"}, {CKA_ID, Bytes{0, 1, 0}}, {CKA_START_DATE, "20310101"},
      {CKA_END_DATE, "20320229"},          {CKA_SUBJECT, "who"},     {CKA_DERIVE, false}};
  const KeyHandles pair = session.generate_on_curve("prime256v1", kStored);
  for (const Field& field : fields) {
    EXPECT_OK(session.set(pair.public_key, {field}));
    EXPECT_OK(session.set(pair.private_key, {field}));
  }
  restart();
  const Handles found = session.find({fields[0], fields[1]});
  ASSERT_EQ(found.size(), 2U);
  for (const CK_OBJECT_HANDLE object : found) {
    for (const Field& field : fields) EXPECT_EQ(session.get(object, field.type), field.value);
  }
}

TEST_F(Objects, OneReadMixesKnownUnknownSensitiveAndShort) {
  const CK_OBJECT_HANDLE key = session.create(kAes + Template{{CKA_LABEL, "label"}});
  char label[8] = {}, other[16] = {};
  CK_ATTRIBUTE wanted[] = {{CKA_MODULUS, other, 16},
                           {CKA_LABEL, label, 8},
                           {CKA_VALUE, other, 16},
                           {CKA_CLASS, other, 1},
                           {CKA_KEY_TYPE, nullptr, 0}};
  EXPECT_EQ(p11().C_GetAttributeValue(session, key, wanted, 5), CKR_ATTRIBUTE_TYPE_INVALID);
  EXPECT_STREQ(label, "label");
  EXPECT_EQ(wanted[1].ulValueLen, 5U);
  EXPECT_EQ(wanted[4].ulValueLen, sizeof(CK_ULONG));
  for (const int i : {0, 2, 3}) EXPECT_EQ(wanted[i].ulValueLen, CK_UNAVAILABLE_INFORMATION);
  EXPECT_EQ(std::string(other, 16), std::string(16, '\0'));
}

TEST_F(Objects, ProtectionOnlyTightens) {
  for (const bool stored : {false, true}) {
    const CK_OBJECT_HANDLE key = session.create(
        kAes + Template{{CKA_TOKEN, stored}, {CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}});
    EXPECT_EQ(session.get(key, CKA_VALUE), Bytes(16, 1));
    EXPECT_OK(session.set(
        key, {{CKA_SENSITIVE, true}, {CKA_EXTRACTABLE, false}, {CKA_WRAP_WITH_TRUSTED, true}}));
    for (const Field& looser : std::vector<Field>{{CKA_SENSITIVE, false},
                                                  {CKA_EXTRACTABLE, true},
                                                  {CKA_WRAP_WITH_TRUSTED, false},
                                                  {CKA_ALWAYS_SENSITIVE, true},
                                                  {CKA_VALUE, Bytes(16, 1)},
                                                  {CKA_KEY_TYPE, CKK_DES2}}) {
      const Template change{{CKA_LABEL, "changed"}, looser};
      CK_OBJECT_HANDLE copy = 0;
      EXPECT_EQ(session.set(key, change), CKR_ATTRIBUTE_READ_ONLY);
      EXPECT_EQ(p11().C_CopyObject(session, key, change.data(), change.size(), &copy),
                CKR_ATTRIBUTE_READ_ONLY);
    }
    EXPECT_EQ(session.get(key, CKA_LABEL), Bytes{});
    EXPECT_EQ(read(session, session.copy(key, {}), CKA_VALUE), CKR_ATTRIBUTE_SENSITIVE);
  }
}

TEST_F(Objects, ModifiableCopyableAndDestroyableAreEnforced) {
  const CK_OBJECT_HANDLE object = session.create(
      kData + kStored +
      Template{{CKA_MODIFIABLE, false}, {CKA_COPYABLE, false}, {CKA_DESTROYABLE, false}});
  CK_OBJECT_HANDLE copy = 0;
  EXPECT_EQ(session.set(object, {{CKA_LABEL, "x"}}), CKR_ACTION_PROHIBITED);
  EXPECT_EQ(p11().C_CopyObject(session, object, nullptr, 0, &copy), CKR_ACTION_PROHIBITED);
  EXPECT_EQ(p11().C_DestroyObject(session, object), CKR_ACTION_PROHIBITED);

  const CK_OBJECT_HANDLE fixed =
      session.create(kAes + Template{{CKA_MODIFIABLE, false}, {CKA_WRAP, true}});
  const Template more{{CKA_DECRYPT, true}};
  EXPECT_EQ(p11().C_CopyObject(session, fixed, more.data(), 1, &copy), CKR_ATTRIBUTE_READ_ONLY);
}

TEST_F(Objects, PrivateOnesNeedTheUser) {
  const CK_OBJECT_HANDLE hidden = session.create(kData + kStored);
  const CK_OBJECT_HANDLE in_memory = session.create(kData);
  const CK_OBJECT_HANDLE certificate = session.create(kCertificate + kStored);
  const CK_OBJECT_HANDLE key = session.create(
      kAes + kStored +
      Template{{CKA_PRIVATE, false}, {CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}});
  ASSERT_OK(p11().C_Logout(session));
  EXPECT_EQ(session.find({}), (Handles{certificate, key}));
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  EXPECT_EQ(p11().C_EncryptInit(session, &ecb, key), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(read(session, key, CKA_VALUE), CKR_ATTRIBUTE_SENSITIVE);
  EXPECT_EQ(session.try_create(kData), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(session.try_create(kAes + kStored + Template{{CKA_PRIVATE, false}}),
            CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(p11().C_DestroyObject(session, certificate), CKR_USER_NOT_LOGGED_IN);

  ASSERT_OK(session.login(CKU_SO, kSoPin));
  EXPECT_EQ(session.find({}), (Handles{certificate, key}));
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login());
  EXPECT_EQ(session.find({}).size(), 3U);
  EXPECT_EQ(session.get(key, CKA_VALUE), Bytes(16, 1));
  for (const auto old : {hidden, in_memory})
    EXPECT_EQ(read(session, old, CKA_LABEL), CKR_OBJECT_HANDLE_INVALID);
}

TEST_F(Objects, SessionObjectsEndWithTheirSession) {
  const Session other(slot, 0);
  const CK_OBJECT_HANDLE object = other.create(kData);
  EXPECT_EQ(other.try_create(kData + kStored), CKR_SESSION_READ_ONLY);
  EXPECT_EQ(session.find({{CKA_LABEL, "note"}}), Handles{object});
  EXPECT_EQ(session.find({{CKA_TOKEN, true}}), Handles{});
  ASSERT_OK(p11().C_CloseSession(other));
  EXPECT_EQ(read(session, object, CKA_LABEL), CKR_OBJECT_HANDLE_INVALID);
}

TEST_F(Objects, AnotherProcessesChangesShowAtOnce) {
  const CK_OBJECT_HANDLE key = session.create(kAes + kStored);
  session.encrypt(mechanism(CKM_AES_ECB), key, Bytes(16));
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  EXPECT_EQ(Child([&] { return session.set(key, {{CKA_ENCRYPT, false}}); }).wait(), 0);
  EXPECT_EQ(p11().C_EncryptInit(session, &ecb, key), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_EQ(Child([&] { return p11().C_DestroyObject(session, key); }).wait(), 0);
  EXPECT_EQ(p11().C_DecryptInit(session, &ecb, key), CKR_KEY_HANDLE_INVALID);
  EXPECT_EQ(p11().C_DestroyObject(session, key), CKR_OBJECT_HANDLE_INVALID);
  EXPECT_EQ(Child([&] { return session.try_create(kData + kStored); }).wait(), 0);
  EXPECT_EQ(session.find({{CKA_VALUE, "text"}}).size(), 1U);
}

TEST_F(Objects, TheFileHoldsNoPrivateAttributeOrKeyByte) {
  const std::string value = "0123456789abcdefghijklmnopqrstuv";
  const Template key = kAes + kStored + Template{{CKA_VALUE, value}};
  session.create(key + Template{{CKA_LABEL, "private-label"}, {CKA_ID, "private-id"}});
  session.create(key + Template{{CKA_LABEL, "public-label"}, {CKA_PRIVATE, false}});
  const std::string file = read_file(home / "tokens/0/token.db");
  EXPECT_NE(file.find("public-label"), std::string::npos);
  for (const std::string& secret : {value.substr(0, 8), std::string("private-")}) {
    EXPECT_EQ(file.find(secret), std::string::npos) << secret;
  }
}

TEST_F(Objects, AnEdwardsPointMayBeRawOrWrapped) {
  const KeyHandles pair = session.generate_on_curve("ED25519");
  const Bytes signature = session.sign(mechanism(CKM_EDDSA), pair.private_key, bytes_of("m"));
  const Bytes point = session.get(pair.public_key, CKA_EC_POINT);
  const ByteView raw = ByteView(point).subspan(2);
  for (const Bytes& prefix : {Bytes{}, Bytes{4, 32}, Bytes{3, 33, 0}}) {
    const CK_OBJECT_HANDLE key = session.create({{CKA_CLASS, CKO_PUBLIC_KEY},
                                                 {CKA_KEY_TYPE, CKK_EC_EDWARDS},
                                                 {CKA_EC_PARAMS, curve_oid("ED25519")},
                                                 {CKA_EC_POINT, concat({prefix, raw})}});
    EXPECT_OK(session.verify(mechanism(CKM_EDDSA), key, bytes_of("m"), signature));
  }
}

TEST_F(Objects, ProfilesAreListedOnlyWhenAskedFor) {
  const Handles found = session.find({{CKA_CLASS, CKO_PROFILE}});
  ASSERT_EQ(found.size(), 4U);
  EXPECT_EQ(session.number(found[0], CKA_PROFILE_ID), CKP_BASELINE_PROVIDER);
  EXPECT_EQ(p11().C_DestroyObject(session, found[0]), CKR_ACTION_PROHIBITED);
  EXPECT_EQ(session.find({{CKA_CLASS, CKO_VENDOR_DEFINED + 5}, {CKA_VENDOR_DEFINED + 1, "x"}}),
            Handles{});
}

}  // namespace
}  // namespace qhsm::test
