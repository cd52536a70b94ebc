// Many threads on one token. Many processes are in ../store/module_test.cpp.
#include <atomic>
#include <thread>

#include "base/owned.hpp"
#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

class Concurrency : public ModuleTest {
 protected:
  // Runs `body` with each number on a thread of its own; returns how many threw.
  static int on_threads(int count, const std::function<void(int)>& body) {
    std::atomic<int> failures = 0;
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) {
      threads.emplace_back([&, i] {
        try {
          body(i);
        } catch (const std::exception& error) {
          std::fprintf(stderr, "thread %d: %s\n", i, error.what());
          ++failures;
        }
      });
    }
    threads.clear();
    return failures;
  }

  static void expect(bool holds, const char* what) {
    must(holds ? CKR_OK : CKR_GENERAL_ERROR, what);
  }
};

TEST_F(Concurrency, ASearchNeverSeesHalfAPair) {
  std::atomic<int> making = 4;
  const auto body = [&](int i) {
    const Session own(slot);
    if (i == 0) {
      while (making > 0) expect(own.find({{CKA_TOKEN, true}}).size() % 2 == 0, "a whole pair");
      return;
    }
    const OnExit done([&] { --making; });
    for (int round = 0; round < 10; ++round) own.generate_on_curve("ED25519", {{CKA_TOKEN, true}});
  };
  EXPECT_EQ(on_threads(5, body), 0);
}

TEST_F(Concurrency, LogoutAndCloseRaceWithSigningSafely) {
  const KeyHandles pair = session.generate_on_curve("prime256v1", {{CKA_TOKEN, true}});
  const Bytes digest(32, 1);
  std::atomic<int> signatures = 0;
  const auto body = [&](int i) {
    CK_MECHANISM ecdsa = mechanism(CKM_ECDSA);
    for (int round = 0; round < 40 || signatures == 0; ++round) {
      const Session own(slot);
      own.login();
      const Template wanted{{CKA_CLASS, CKO_PRIVATE_KEY}};
      CK_OBJECT_HANDLE key = 0;
      CK_ULONG count = 0;
      CK_ULONG size = 64;
      Bytes signature(size);
      p11().C_FindObjectsInit(own, wanted.data(), 1);
      p11().C_FindObjects(own, &key, 1, &count);
      p11().C_SignInit(own, &ecdsa, key);
      if (p11().C_Sign(own, in(digest), 32, signature.data(), &size) == CKR_OK) {
        must(own.verify(ecdsa, pair.public_key, digest, signature), "C_Verify");
        ++signatures;
      }
      if (i == 0) p11().C_Logout(own);
      must(p11().C_CloseSession(own), "C_CloseSession");
    }
  };
  EXPECT_EQ(on_threads(4, body), 0);
  EXPECT_EQ(home.log().find("error:"), std::string::npos);
}

// One of the threads makes the key's table of multiples while the others go on.
TEST_F(Concurrency, ManyThreadsVerifyWithOneBusyKey) {
  const KeyHandles pair = session.generate_on_curve("prime256v1");
  const Bytes digest(32, 1), other(32, 2);
  const Bytes signature = session.sign(mechanism(CKM_ECDSA), pair.private_key, digest);
  const auto body = [&](int) {
    const Session own(slot);
    for (int round = 0; round < 400; ++round) {
      must(own.verify(mechanism(CKM_ECDSA), pair.public_key, digest, signature), "C_Verify");
      expect(own.verify(mechanism(CKM_ECDSA), pair.public_key, other, signature) ==
                 CKR_SIGNATURE_INVALID,
             "a refusal");
    }
  };
  EXPECT_EQ(on_threads(4, body), 0);
}

TEST_F(Concurrency, ForkWhileOtherThreadsAreMidOperation) {
  const KeyHandles pair = session.generate_rsa(1024, {{CKA_TOKEN, true}});
  CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA256, CKG_MGF1_SHA256, 32};
  const auto sign_and_store = [&](const Session& own) {
    const CK_MECHANISM how = mechanism(CKM_SHA256_RSA_PKCS_PSS, pss);
    must(own.verify(how, pair.public_key, {}, own.sign(how, pair.private_key, {})), "C_Verify");
    must(p11().C_DestroyObject(own, own.create({{CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}})),
         "C_DestroyObject");
    return 0;
  };
  std::atomic<bool> forking = true;
  const auto body = [&](int i) {
    const Session own(slot);
    if (i != 0) {
      while (forking) sign_and_store(own);
      return;
    }
    const OnExit done([&] { forking = false; });
    for (int round = 0; round < 10; ++round) {
      expect(Child([&] { return sign_and_store(own); }).wait() == 0, "the child");
    }
  };
  EXPECT_EQ(on_threads(4, body), 0);
}

}  // namespace
}  // namespace qhsm::test
