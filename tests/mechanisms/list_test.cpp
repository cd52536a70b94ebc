// What holds for every mechanism in the list.
#include <dlfcn.h>

#include <map>

#include "base/owned.hpp"
#include "fixture.hpp"

namespace qhsm::test {
namespace {

using List = MechanismTest;

std::map<CK_MECHANISM_TYPE, CK_FLAGS> uses_in(const CK_FUNCTION_LIST& module, CK_SLOT_ID slot) {
  std::vector<CK_MECHANISM_TYPE> types(1000);
  CK_ULONG count = types.size();
  must(module.C_GetMechanismList(slot, types.data(), &count), "C_GetMechanismList");
  types.resize(count);
  std::map<CK_MECHANISM_TYPE, CK_FLAGS> uses;
  for (const CK_MECHANISM_TYPE type : types) {
    CK_MECHANISM_INFO info{};
    must(module.C_GetMechanismInfo(slot, type, &info), "C_GetMechanismInfo");
    uses[type] = info.flags;
  }
  return uses;
}

TEST_F(List, HasAllOfSoftHsmButSingleDesAndMd5Signatures) {
  const TempDir tokens;
  write_file(home / "softhsm2.conf", "directories.tokendir = " + tokens.path().string() + "\n");
  setenv("SOFTHSM2_CONF", (home / "softhsm2.conf").c_str(), 1);
  void* library = dlopen("/usr/lib/softhsm/libsofthsm2.so", RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << "install softhsm2";
  CK_FUNCTION_LIST* softhsm = nullptr;
  ASSERT_OK(reinterpret_cast<CK_C_GetFunctionList>(dlsym(library, "C_GetFunctionList"))(&softhsm));
  ASSERT_OK(softhsm->C_Initialize(nullptr));
  const OnExit finalize([&] { softhsm->C_Finalize(nullptr); });

  auto theirs = uses_in(*softhsm, 0);
  auto ours = uses_in(p11(), slot);
  for (const CK_MECHANISM_TYPE left_out :
       {CKM_DES_KEY_GEN, CKM_DES_ECB, CKM_DES_CBC, CKM_DES_CBC_PAD, CKM_DES_ECB_ENCRYPT_DATA,
        CKM_DES_CBC_ENCRYPT_DATA, CKM_MD5_RSA_PKCS}) {
    EXPECT_FALSE(ours.contains(left_out));
    theirs.erase(left_out);
  }
  EXPECT_GT(theirs.size(), 50U);
  for (const auto& [type, uses] : theirs) EXPECT_EQ(ours[type] & uses, uses) << std::hex << type;
}

// Each call has a key that may do it, of each type in turn, so one of them gets to the parameter.
TEST_F(List, EveryListedUseRefusesMalformedParametersAndNoOtherUseExists) {
  std::vector<CK_OBJECT_HANDLE> keys = {secret(CKK_AES, sample(16)), secret(CKK_DES3, Bytes(24, 1)),
                                        secret(CKK_CHACHA20, sample(32)),
                                        secret(CKK_GENERIC_SECRET, sample(32))};
  for (const KeyHandles& pair :
       {session.generate_rsa(1024), session.generate_on_curve("prime256v1"),
        session.generate_on_curve("ED25519"),
        session.generate_pair(mechanism(CKM_DSA_KEY_PAIR_GEN), domain(CKM_DSA_PARAMETER_GEN, 1024),
                              {}),
        session.generate_pair(mechanism(CKM_DH_PKCS_KEY_PAIR_GEN),
                              domain(CKM_DH_PKCS_PARAMETER_GEN, 2048), {})}) {
    keys.insert(keys.end(), {pair.public_key, pair.private_key});
  }

  using Call = std::function<CK_RV(CK_MECHANISM, CK_OBJECT_HANDLE)>;
  const auto init = [&](CK_C_SignInit function) -> Call {
    return
        [=, this](CK_MECHANISM how, CK_OBJECT_HANDLE key) { return function(session, &how, key); };
  };
  const std::pair<CK_FLAGS, Call> calls[] = {
      {CKF_ENCRYPT, init(p11().C_EncryptInit)},
      {CKF_DECRYPT, init(p11().C_DecryptInit)},
      {CKF_SIGN, init(p11().C_SignInit)},
      {CKF_VERIFY, init(p11().C_VerifyInit)},
      {CKF_SIGN_RECOVER, init(p11().C_SignRecoverInit)},
      {CKF_VERIFY_RECOVER, init(p11().C_VerifyRecoverInit)},
      {CKF_MESSAGE_ENCRYPT, init(p11().C_MessageEncryptInit)},
      {CKF_MESSAGE_DECRYPT, init(p11().C_MessageDecryptInit)},
      {CKF_MESSAGE_SIGN, init(p11().C_MessageSignInit)},
      {CKF_MESSAGE_VERIFY, init(p11().C_MessageVerifyInit)},
      {CKF_DIGEST, [&](CK_MECHANISM how, auto) { return p11().C_DigestInit(session, &how); }},
      {CKF_WRAP, [&](CK_MECHANISM how, auto key) { return try_wrap(how, key, keys[0]); }},
      {CKF_UNWRAP,
       [&](CK_MECHANISM how, auto key) { return try_unwrap(how, key, sample(32), {}); }},
      {CKF_DERIVE, [&](CK_MECHANISM how, auto key) { return try_derive(how, key, {}); }}};

  Bytes large(4099);
  for (const auto& [type, uses] : uses_in(p11(), slot)) {
    for (const auto& [use, call] : calls) {
      for (const CK_MECHANISM how : {CK_MECHANISM{type, nullptr, 16},
                                     {type, large.data(), large.size()},
                                     {type, large.data(), ULONG_MAX}}) {
        std::map<CK_RV, int> codes;
        for (const CK_OBJECT_HANDLE key : keys) ++codes[call(how, key)];
        const bool is_listed = (uses & use) != 0;
        ASSERT_FALSE(codes.contains(CKR_OK)) << std::hex << type << " " << use;
        EXPECT_EQ(codes.contains(CKR_MECHANISM_PARAM_INVALID), is_listed)
            << std::hex << type << " " << use;
        EXPECT_EQ(codes.contains(CKR_MECHANISM_INVALID), !is_listed)
            << std::hex << type << " " << use;
      }
    }
  }
}

TEST_F(List, NullPointersAndHugeLengthsInsideParametersAreRefused) {
  const CK_OBJECT_HANDLE aes = secret(CKK_AES, sample(16));
  const CK_OBJECT_HANDLE generic = secret(CKK_GENERIC_SECRET, sample(16));
  const KeyHandles rsa = session.generate_rsa(1024);
  const KeyHandles ec = session.generate_on_curve("prime256v1");
  const KeyHandles ed = session.generate_on_curve("ED25519");
  Bytes bytes(16);
  CK_BYTE* good = bytes.data();
  for (const auto& [data, size] :
       {std::pair<CK_BYTE*, CK_ULONG>(nullptr, 16), {good, 1UL << 31U}}) {
    CK_GCM_PARAMS gcm{good, 12, 96, data, size, 128};
    CK_CCM_PARAMS ccm{16, good, 12, data, size, 16};
    CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED, data, size};
    CK_EDDSA_PARAMS eddsa{CK_FALSE, size, data};
    CK_ECDH1_DERIVE_PARAMS ecdh{CKD_NULL, 0, nullptr, size, data};
    CK_HKDF_PARAMS hkdf{CK_TRUE, CK_TRUE, CKM_SHA256, CKF_HKDF_SALT_DATA, data, size};
    CK_KEY_DERIVATION_STRING_DATA string{data, size};
    CK_AES_CBC_ENCRYPT_DATA_PARAMS cbc{{}, data, size};
    const Template key{{CKA_VALUE_LEN, 16}};
    for (const CK_RV rv : {try_encrypt(mechanism(CKM_AES_GCM, gcm), aes, bytes),
                           try_encrypt(mechanism(CKM_AES_CCM, ccm), aes, bytes),
                           try_encrypt(mechanism(CKM_RSA_PKCS_OAEP, oaep), rsa.public_key, bytes),
                           try_sign(mechanism(CKM_EDDSA, eddsa), ed.private_key, bytes),
                           try_derive(mechanism(CKM_ECDH1_DERIVE, ecdh), ec.private_key, key),
                           try_derive(mechanism(CKM_HKDF_DERIVE, hkdf), generic, key),
                           try_derive(mechanism(CKM_XOR_BASE_AND_DATA, string), generic, key),
                           try_derive(mechanism(CKM_AES_CBC_ENCRYPT_DATA, cbc), aes, key)}) {
      EXPECT_EQ(rv, CKR_MECHANISM_PARAM_INVALID);
    }
  }
}

}  // namespace
}  // namespace qhsm::test
