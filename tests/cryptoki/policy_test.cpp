#include <thread>

#include "support/module.hpp"

namespace qhsm::test {
namespace {

const Template kAes{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_AES}};
const Template kReadable{{CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}};

Field nested(CK_ATTRIBUTE_TYPE type, const Template& inner) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(inner.data());
  return {type, Bytes(first, first + inner.size() * sizeof(CK_ATTRIBUTE))};
}

class Policy : public ModuleTest {
 protected:
  CK_OBJECT_HANDLE aes(const Template& more) {
    return session.generate(mechanism(CKM_AES_KEY_GEN), more + Template{{CKA_VALUE_LEN, 16}});
  }
  CK_RV wrap(CK_OBJECT_HANDLE wrapper, CK_OBJECT_HANDLE key) {
    CK_ULONG size = wrapped.size();
    return p11().C_WrapKey(session, &key_wrap, wrapper, key, wrapped.data(), &size);
  }
  CK_RV unwrap(CK_OBJECT_HANDLE wrapper, const Template& key) {
    return p11().C_UnwrapKey(session, &key_wrap, wrapper, wrapped.data(), wrapped.size(),
                             key.data(), key.size(), &made);
  }
  CK_RV derive(CK_MECHANISM how, CK_OBJECT_HANDLE base, const Template& key) {
    return p11().C_DeriveKey(session, &how, base, key.data(), key.size(), &made);
  }

  CK_MECHANISM key_wrap = mechanism(CKM_AES_KEY_WRAP);
  Bytes wrapped = Bytes(24);
  CK_OBJECT_HANDLE made = 0;
};

TEST_F(Policy, OnlyExtractableKeysAreWrapped) {
  const CK_OBJECT_HANDLE wrapper = aes({{CKA_WRAP, true}, {CKA_UNWRAP, true}});
  const CK_OBJECT_HANDLE key = aes(kReadable);
  EXPECT_EQ(wrap(wrapper, aes({})), CKR_KEY_UNEXTRACTABLE);
  EXPECT_EQ(wrap(key, key), CKR_KEY_FUNCTION_NOT_PERMITTED);
  EXPECT_EQ(wrap(0, key), CKR_WRAPPING_KEY_HANDLE_INVALID);
  ASSERT_OK(wrap(wrapper, key));
  ASSERT_OK(unwrap(wrapper, kAes));
  EXPECT_EQ(session.get(made, CKA_CHECK_VALUE), session.get(key, CKA_CHECK_VALUE));
  for (const auto type :
       {CKA_EXTRACTABLE, CKA_LOCAL, CKA_ALWAYS_SENSITIVE, CKA_NEVER_EXTRACTABLE}) {
    EXPECT_FALSE(session.flag(made, type));
  }
}

TEST_F(Policy, OnlyTheOfficerMakesATrustedWrapper) {
  const Template guarded{{CKA_EXTRACTABLE, true}, {CKA_WRAP_WITH_TRUSTED, true}};
  const CK_OBJECT_HANDLE wrapper = aes({{CKA_WRAP, true}, {CKA_TOKEN, true}, {CKA_PRIVATE, false}});
  EXPECT_EQ(wrap(wrapper, aes(guarded)), CKR_KEY_NOT_WRAPPABLE);
  EXPECT_EQ(session.set(wrapper, {{CKA_TRUSTED, true}}), CKR_ATTRIBUTE_READ_ONLY);
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login(CKU_SO, kSoPin));
  ASSERT_OK(session.set(wrapper, {{CKA_TRUSTED, true}}));
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login());
  EXPECT_OK(wrap(wrapper, aes(guarded)));
  EXPECT_EQ(session.set(wrapper, {{CKA_DECRYPT, true}}), CKR_ATTRIBUTE_READ_ONLY);
  EXPECT_EQ(session.set(wrapper, {{CKA_TRUSTED, false}}), CKR_ATTRIBUTE_READ_ONLY);
  EXPECT_THROW(session.copy(wrapper, {{CKA_TRUSTED, false}}), std::exception);
}

TEST_F(Policy, ACopyMadeBeforeLoginIsNotTrusted) {
  const CK_OBJECT_HANDLE key = session.generate_rsa(1024, {{CKA_TOKEN, true}}).public_key;
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login(CKU_SO, kSoPin));
  ASSERT_OK(session.set(key, {{CKA_TRUSTED, true}}));
  ASSERT_OK(p11().C_Logout(session));
  EXPECT_FALSE(session.flag(session.copy(key, {{CKA_TOKEN, false}}), CKA_TRUSTED));
}

TEST_F(Policy, AnObjectWrittenWithoutLoginIsFoundLast) {
  const Template named{
      {CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}, {CKA_PRIVATE, false}, {CKA_LABEL, "a"}};
  ASSERT_OK(p11().C_Logout(session));
  const CK_OBJECT_HANDLE planted = session.create(named);
  ASSERT_OK(session.login());
  const CK_OBJECT_HANDLE genuine = session.create(named);
  EXPECT_EQ(session.find(named), (std::vector{genuine, planted}));
}

TEST_F(Policy, ACancelledThreadFinishesItsCall) {
  const CK_OBJECT_HANDLE key = aes({{CKA_TOKEN, true}});
  CK_RV rv = CKR_GENERAL_ERROR;
  std::thread([&] {
    pthread_cancel(pthread_self());
    rv = p11().C_DestroyObject(session, key);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  EXPECT_OK(rv);
}

TEST_F(Policy, WrapAndUnwrapTemplatesBindAndReadBack) {
  const Template only{{CKA_LABEL, "this"}};
  const Template forced{{CKA_SENSITIVE, true}, {CKA_LABEL, "unwrapped"}};
  const CK_OBJECT_HANDLE wrapper = aes({{CKA_WRAP, true},
                                        {CKA_UNWRAP, true},
                                        {CKA_TOKEN, true},
                                        nested(CKA_WRAP_TEMPLATE, only),
                                        nested(CKA_UNWRAP_TEMPLATE, forced)});
  EXPECT_EQ(wrap(wrapper, aes(kReadable)), CKR_KEY_HANDLE_INVALID);
  ASSERT_OK(wrap(wrapper, aes(kReadable + only)));
  EXPECT_EQ(unwrap(wrapper, kAes + kReadable), CKR_TEMPLATE_INCONSISTENT);
  ASSERT_OK(unwrap(wrapper, kAes));
  EXPECT_EQ(text_of(session.get(made, CKA_LABEL)), "unwrapped");
  EXPECT_EQ(session.set(wrapper, {nested(CKA_WRAP_TEMPLATE, {})}), CKR_ATTRIBUTE_READ_ONLY);

  char label[8] = {};
  CK_ATTRIBUTE inner{0, label, sizeof label};
  CK_ATTRIBUTE outer{CKA_WRAP_TEMPLATE, &inner, sizeof inner};
  ASSERT_OK(p11().C_GetAttributeValue(session, wrapper, &outer, 1));
  EXPECT_EQ(inner.type, CKA_LABEL);
  EXPECT_STREQ(label, "this");
}

TEST_F(Policy, AllowedMechanismsAreEnforcedAndFinal) {
  const CK_OBJECT_HANDLE key = aes({{CKA_ALLOWED_MECHANISMS, CKM_AES_CMAC}});
  CK_MECHANISM ecb = mechanism(CKM_AES_ECB);
  EXPECT_EQ(p11().C_EncryptInit(session, &ecb, key), CKR_MECHANISM_INVALID);
  EXPECT_EQ(session.sign(mechanism(CKM_AES_CMAC), key, {}).size(), 16U);
  EXPECT_EQ(session.set(key, {{CKA_ALLOWED_MECHANISMS, CKM_AES_ECB}}), CKR_ATTRIBUTE_READ_ONLY);
}

TEST_F(Policy, ConcatenationKeepsBothKeysProtection) {
  const Template derives{{CKA_DERIVE, true}};
  const CK_OBJECT_HANDLE open = aes(kReadable + derives);
  CK_OBJECT_HANDLE closed = aes(derives);
  ASSERT_OK(derive(mechanism(CKM_CONCATENATE_BASE_AND_KEY, closed), open, kReadable));
  EXPECT_TRUE(session.flag(made, CKA_SENSITIVE));
  EXPECT_FALSE(session.flag(made, CKA_EXTRACTABLE));
  EXPECT_FALSE(session.flag(made, CKA_ALWAYS_SENSITIVE));
  EXPECT_EQ(derive(mechanism(CKM_CONCATENATE_BASE_AND_KEY, closed), open, {{CKA_VALUE_LEN, 17}}),
            CKR_KEY_SIZE_RANGE);
}

TEST_F(Policy, AlwaysAuthenticateTakesAPinForEachSignature) {
  const CK_OBJECT_HANDLE key =
      session
          .generate_pair(mechanism(CKM_EC_KEY_PAIR_GEN), {{CKA_EC_PARAMS, curve_oid("prime256v1")}},
                         {{CKA_ALWAYS_AUTHENTICATE, true}})
          .private_key;
  CK_MECHANISM ecdsa = mechanism(CKM_ECDSA);
  Bytes buffer(64);
  CK_ULONG size = buffer.size();
  const auto sign = [&] { return p11().C_Sign(session, buffer.data(), 32, buffer.data(), &size); };
  EXPECT_EQ(session.login(CKU_CONTEXT_SPECIFIC), CKR_OPERATION_NOT_INITIALIZED);
  ASSERT_OK(p11().C_SignInit(session, &ecdsa, key));
  EXPECT_EQ(session.login(CKU_CONTEXT_SPECIFIC, "wrong"), CKR_PIN_INCORRECT);
  ASSERT_OK(session.login(CKU_CONTEXT_SPECIFIC));
  EXPECT_OK(sign());
  ASSERT_OK(p11().C_SignInit(session, &ecdsa, key));
  EXPECT_EQ(sign(), CKR_USER_NOT_LOGGED_IN);

  const auto sign_message = [&] {
    return p11().C_SignMessage(session, nullptr, 0, buffer.data(), 32, buffer.data(), &size);
  };
  ASSERT_OK(p11().C_MessageSignInit(session, &ecdsa, key));
  ASSERT_OK(session.login(CKU_CONTEXT_SPECIFIC));
  EXPECT_OK(sign_message());
  EXPECT_EQ(sign_message(), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(session.set(key, {{CKA_ALWAYS_AUTHENTICATE, false}}), CKR_ATTRIBUTE_READ_ONLY);
}

}  // namespace
}  // namespace qhsm::test
