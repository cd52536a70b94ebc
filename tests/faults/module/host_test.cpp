// The module as a guest: forks, exits, unloading, and a host with its own OpenSSL set-up.
#include <dlfcn.h>
#include <openssl/crypto.h>
#include <openssl/err.h>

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

// The way in which a provider that points back at the module would take over the default context.
TEST_F(Host, NeedsNothingOfTheDefaultOpenSslContext) {
  write_file(
      home / "openssl.cnf",
      "openssl_conf = init\n[init]\nproviders = list\n[list]\nnull = only\n[only]\nactivate = 1\n");
  const auto qhsm = [&](std::vector<std::string> words) {
    words.insert(words.begin(),
                 {"env", "OPENSSL_CONF=" + home / "openssl.cnf", required_env("QHSM_TEST_CLI")});
    return run_ok(words);
  };
  std::vector<std::string> bench{
      "bench", required_env("QHSM_TEST_MODULE"), "--token", "test", "--seconds", "0.001"};
  for (const char* work : {"sign-rsa1024", "sign-p256", "verify-ed25519", "derive-p256",
                           "aes-gcm-64", "wrap-unwrap"}) {
    bench.insert(bench.end(), {"--work", work});
  }
  const std::string table = qhsm(bench);
  EXPECT_NE(table.find("sign-p256"), std::string::npos);
  EXPECT_EQ(table.find("returned"), std::string::npos) << table;
}

}  // namespace
}  // namespace qhsm::test
