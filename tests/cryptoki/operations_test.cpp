#include "support/module.hpp"

namespace qhsm::test {
namespace {

class Operations : public ModuleTest {
 protected:
  void SetUp() override {
    ModuleTest::SetUp();
    key =
        session.create({{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}, {CKA_VALUE, value}});
  }
  CK_RV encrypt(CK_BYTE* input, CK_BYTE* output) {
    return p11().C_Encrypt(session, input, 16, output, &size);
  }

  Bytes value = Bytes(16, 9);
  CK_OBJECT_HANDLE key = 0;
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  CK_MECHANISM cmac = mechanism(CKM_AES_CMAC);
  CK_MECHANISM sha256 = mechanism(CKM_SHA256);
  Bytes buffer = Bytes(64);
  CK_ULONG size = 64;
};

TEST_F(Operations, OnlyAQueryOrAShortBufferLeavesOneActive) {
  EXPECT_EQ(encrypt(buffer.data(), buffer.data()), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  EXPECT_EQ(p11().C_EncryptInit(session, &ecb, key), CKR_OPERATION_ACTIVE);
  EXPECT_OK(encrypt(buffer.data(), nullptr));
  size = 15;
  EXPECT_EQ(encrypt(buffer.data(), buffer.data()), CKR_BUFFER_TOO_SMALL);
  EXPECT_EQ(size, 16U);
  EXPECT_OK(encrypt(buffer.data(), buffer.data()));

  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  EXPECT_EQ(encrypt(nullptr, buffer.data()), CKR_ARGUMENTS_BAD);
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  EXPECT_EQ(p11().C_Encrypt(session, buffer.data(), 16, buffer.data(), nullptr), CKR_ARGUMENTS_BAD);
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  EXPECT_EQ(p11().C_Encrypt(session, buffer.data(), ~CK_ULONG{0}, buffer.data(), &size),
            CKR_ARGUMENTS_BAD);
  EXPECT_OK(p11().C_EncryptInit(session, &ecb, key));
}

TEST_F(Operations, CanBeCancelled) {
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  ASSERT_OK(p11().C_DigestInit(session, &sha256));
  ASSERT_OK(p11().C_SessionCancel(session, CKF_ENCRYPT));
  EXPECT_EQ(encrypt(buffer.data(), buffer.data()), CKR_OPERATION_NOT_INITIALIZED);
  EXPECT_OK(p11().C_DigestUpdate(session, buffer.data(), 1));
  EXPECT_OK(p11().C_DigestInit(session, nullptr));
  EXPECT_EQ(p11().C_DigestFinal(session, buffer.data(), &size), CKR_OPERATION_NOT_INITIALIZED);
}

TEST_F(Operations, StopAtLogout) {
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login());
  EXPECT_EQ(encrypt(buffer.data(), buffer.data()), CKR_USER_NOT_LOGGED_IN);
}

TEST_F(Operations, DigestKeyHashesItsValue) {
  ASSERT_OK(p11().C_DigestInit(session, &sha256));
  ASSERT_OK(p11().C_DigestKey(session, key));
  ASSERT_OK(p11().C_DigestFinal(session, buffer.data(), &size));
  buffer.resize(size);
  EXPECT_EQ(buffer, session.digest(sha256, value));
}

TEST_F(Operations, DualFunctionsFeedBothInPlace) {
  const Bytes plain(32, 5);
  const Bytes expected = session.encrypt(ecb, key, plain);
  Bytes mac = session.sign(cmac, key, plain);
  buffer = plain;
  ASSERT_OK(p11().C_EncryptInit(session, &ecb, key));
  ASSERT_OK(p11().C_SignInit(session, &cmac, key));
  ASSERT_OK(p11().C_SignEncryptUpdate(session, buffer.data(), 32, nullptr, &size));
  ASSERT_OK(p11().C_SignEncryptUpdate(session, buffer.data(), 32, buffer.data(), &size));
  EXPECT_EQ(buffer, expected);
  Bytes dual_mac(16);
  ASSERT_OK(p11().C_SignFinal(session, dual_mac.data(), &size));
  EXPECT_EQ(dual_mac, mac);

  size = 32;
  ASSERT_OK(p11().C_DecryptInit(session, &ecb, key));
  ASSERT_OK(p11().C_VerifyInit(session, &cmac, key));
  ASSERT_OK(p11().C_DecryptVerifyUpdate(session, buffer.data(), 32, buffer.data(), &size));
  EXPECT_EQ(buffer, plain);
  EXPECT_OK(p11().C_VerifyFinal(session, mac.data(), mac.size()));
}

TEST_F(Operations, MessagesAreSignedOneAfterAnother) {
  Bytes message(20, 3);
  Bytes expected = session.sign(cmac, key, message);
  buffer.resize(16);
  ASSERT_OK(p11().C_MessageSignInit(session, &cmac, key));
  ASSERT_OK(p11().C_SignMessage(session, nullptr, 0, message.data(), 20, buffer.data(), &size));
  EXPECT_EQ(std::exchange(buffer, Bytes(16)), expected);
  ASSERT_OK(p11().C_SignMessageBegin(session, nullptr, 0));
  ASSERT_OK(p11().C_SignMessageNext(session, nullptr, 0, message.data(), 7, nullptr, nullptr));
  ASSERT_OK(p11().C_SignMessageNext(session, nullptr, 0, message.data(), 13, buffer.data(), &size));
  EXPECT_EQ(buffer, expected);
  ASSERT_OK(p11().C_MessageSignFinal(session));

  ASSERT_OK(p11().C_MessageVerifyInit(session, &cmac, key));
  EXPECT_EQ(p11().C_VerifyMessage(session, nullptr, 0, message.data(), 19, expected.data(), 16),
            CKR_SIGNATURE_INVALID);
  EXPECT_OK(p11().C_VerifyMessage(session, nullptr, 0, message.data(), 20, expected.data(), 16));
}

// Calls `function` with `first`, and zeros and null pointers for the rest.
template <class... Rest>
CK_RV with_nulls(CK_RV (*function)(CK_ULONG, Rest...), CK_ULONG first) {
  return function(first, Rest{}...);
}

TEST_F(Operations, EveryCallRefusesBadHandlesAndNullPointers) {
  const auto& f = p11();
  const auto each = [&](auto check) {
    const auto all = [&](auto... functions) { (check(functions), ...); };
    all(f.C_InitPIN, f.C_SetPIN, f.C_GetSessionInfo, f.C_Login, f.C_LoginUser, f.C_CreateObject,
        f.C_CopyObject, f.C_DestroyObject, f.C_GetObjectSize, f.C_GetAttributeValue,
        f.C_SetAttributeValue, f.C_FindObjects, f.C_FindObjectsFinal, f.C_EncryptInit, f.C_Encrypt,
        f.C_EncryptUpdate, f.C_EncryptFinal, f.C_DecryptInit, f.C_Decrypt, f.C_DigestInit,
        f.C_Digest, f.C_DigestKey, f.C_SignInit, f.C_Sign, f.C_SignUpdate, f.C_SignRecoverInit,
        f.C_VerifyInit, f.C_Verify, f.C_VerifyFinal, f.C_DigestEncryptUpdate, f.C_GenerateKey,
        f.C_GenerateKeyPair, f.C_WrapKey, f.C_UnwrapKey, f.C_DeriveKey, f.C_MessageEncryptInit,
        f.C_EncryptMessage, f.C_DecryptMessageBegin, f.C_DecryptMessageNext, f.C_SignMessage,
        f.C_VerifyMessageNext, f.C_MessageVerifyFinal);
  };
  each([&](auto function) { EXPECT_EQ(with_nulls(function, 0), CKR_SESSION_HANDLE_INVALID); });
  each([&](auto function) {
    const CK_RV rv = with_nulls(function, session);
    EXPECT_TRUE(rv == CKR_ARGUMENTS_BAD || rv == CKR_OBJECT_HANDLE_INVALID ||
                rv == CKR_OPERATION_NOT_INITIALIZED || rv == CKR_USER_NOT_LOGGED_IN)
        << rv;
  });
  const auto for_slots = [&](auto... functions) {
    for (const CK_RV rv : {with_nulls(functions, 999)...}) EXPECT_EQ(rv, CKR_SLOT_ID_INVALID);
    for (const CK_RV rv : {with_nulls(functions, slot)...}) EXPECT_EQ(rv, CKR_ARGUMENTS_BAD);
  };
  for_slots(f.C_GetSlotInfo, f.C_GetTokenInfo, f.C_GetMechanismList, f.C_GetMechanismInfo,
            f.C_InitToken);
  ASSERT_OK(f.C_Finalize(nullptr));
  each([&](auto function) {
    EXPECT_EQ(with_nulls(function, session), CKR_CRYPTOKI_NOT_INITIALIZED);
  });
}

}  // namespace
}  // namespace qhsm::test
