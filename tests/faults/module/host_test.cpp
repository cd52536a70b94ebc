// The module as a guest: forks, exits, unloading, and a host with its own OpenSSL set-up.
#include <dlfcn.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <csignal>

#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using Host = ModuleTest;

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(Host, AChildMayInitialiseAfreshAndTheParentGoesOn) {
  const KeyHandles pair = session.generate_on_curve("ED25519", {{CKA_TOKEN, true}});
  const Bytes expected = session.sign(mechanism(CKM_EDDSA), pair.private_key, {});
  const auto afresh = [&] {
    must(p11().C_Initialize(nullptr), "C_Initialize");
    EXPECT_EQ(p11().C_Initialize(nullptr), CKR_CRYPTOKI_ALREADY_INITIALIZED);
    EXPECT_EQ(session.login(), CKR_SESSION_HANDLE_INVALID);
    const Session own(slot);
    EXPECT_OK(own.login());
    const CK_OBJECT_HANDLE key = own.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).at(0);
    EXPECT_EQ(own.sign(mechanism(CKM_EDDSA), key, {}), expected);
    EXPECT_OK(p11().C_Finalize(nullptr));
    return HasFailure() ? 1 : 0;
  };
  EXPECT_EQ(Child(afresh).wait(), 0);
  EXPECT_EQ(session.sign(mechanism(CKM_EDDSA), pair.private_key, {}), expected);
}

TEST_F(Host, ChildrenShareNoRandomState) {
  const auto draw = [&](const std::string& name) {
    Bytes random(16);
    must(p11().C_GenerateRandom(session, random.data(), random.size()), "C_GenerateRandom");
    write_file(home / name, to_hex(random));
    return 0;
  };
  draw("warm");
  ASSERT_EQ(Child([&] { return draw("child"); }).wait(), 0);
  draw("parent");
  EXPECT_NE(read_file(home / "child"), read_file(home / "parent"));
}

TEST_F(Host, MayFinaliseFromAnExitHandlerOrNever) {
  const auto exit_after_work = [&](void (*handler)()) {
    return Child([&]() -> int {
             restart();
             Bytes iv(16);
             CK_MECHANISM cbc{CKM_AES_CBC, iv.data(), iv.size()};
             session.sign(mechanism(CKM_ECDSA), session.generate_on_curve("prime256v1").private_key,
                          iv);
             const auto key = session.generate(mechanism(CKM_AES_KEY_GEN), {{CKA_VALUE_LEN, 16}});
             CK_ULONG size = iv.size();
             must(p11().C_EncryptInit(session, &cbc, key), "C_EncryptInit");
             must(p11().C_EncryptUpdate(session, iv.data(), size, iv.data(), &size),
                  "C_EncryptUpdate");
             std::atexit(handler);
             std::exit(0);
           })
        .wait();
  };
  EXPECT_EQ(exit_after_work([] {}), 0);
  EXPECT_EQ(exit_after_work([] {
              OPENSSL_cleanup();  // As when OpenSSL's own exit handler has run first.
              _exit(static_cast<int>(p11().C_Finalize(nullptr)));
            }),
            0);
}

TEST_F(Host, ReloadingLeavesNoThreadDescriptorOrSignalHandler) {
  ASSERT_OK(p11().C_Finalize(nullptr));
  const auto reload = [&] {
    void* library = dlopen(required_env("QHSM_TEST_MODULE").c_str(), RTLD_NOW);
    CK_C_INITIALIZE_ARGS arguments{.flags = CKF_OS_LOCKING_OK | CKF_LIBRARY_CANT_CREATE_OS_THREADS};
    ASSERT_OK(p11().C_Initialize(&arguments));
    const Session own(slot);
    ASSERT_OK(own.login());
    own.generate_on_curve("prime256v1", {{CKA_TOKEN, true}});
    EXPECT_EQ(entries_in("/proc/self/task"), 1);
    ASSERT_OK(p11().C_Finalize(nullptr));
    dlclose(library);
  };
  reload();
  const auto descriptors = entries_in("/proc/self/fd");
  for (int i = 0; i < 20; ++i) reload();
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
  EXPECT_EQ(std::signal(SIGPIPE, SIG_DFL), SIG_DFL);
}

TEST_F(Host, FindsItsOpenSslErrorQueueAsItLeftIt) {
  ERR_raise(ERR_LIB_USER, 7);
  EXPECT_NE(session.try_create({{CKA_CLASS, CKO_PUBLIC_KEY},
                                {CKA_KEY_TYPE, CKK_EC},
                                {CKA_EC_PARAMS, curve_oid("prime256v1")},
                                {CKA_EC_POINT, Bytes(65, 4)}}),
            CKR_OK);
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), 7);
  EXPECT_EQ(ERR_get_error(), 0U);
}

// The host's default context may hold a provider that points back at this module, or nothing.
TEST_F(Host, NeedsNothingOfTheDefaultOpenSslContext) {
  const auto with_empty_context = [&] {
    EVP_set_default_properties(nullptr, "provider=absent");
    EXPECT_EQ(EVP_MD_fetch(nullptr, "SHA256", nullptr), nullptr);
    restart();
    const Bytes block(32, 1);
    const auto round_trip = [&](CK_MECHANISM_TYPE type, KeyHandles pair) {
      const Bytes signature = session.sign(mechanism(type), pair.private_key, block);
      EXPECT_OK(session.verify(mechanism(type), pair.public_key, block, signature));
    };
    round_trip(CKM_SHA256_RSA_PKCS, session.generate_rsa(1024, {{CKA_TOKEN, true}}));
    for (const char* curve : {"prime256v1", "secp384r1", "secp256k1"}) {
      round_trip(CKM_ECDSA, session.generate_on_curve(curve));
    }
    for (const char* curve : {"ED25519", "ED448"}) {
      round_trip(CKM_EDDSA, session.generate_on_curve(curve));
    }
    const auto aes = session.generate(mechanism(CKM_AES_KEY_GEN), {{CKA_VALUE_LEN, 16}});
    round_trip(CKM_AES_CMAC, {aes, aes});
    return HasFailure() ? 1 : 0;
  };
  EXPECT_EQ(Child(with_empty_context).wait(), 0);
}

}  // namespace
}  // namespace qhsm::test
