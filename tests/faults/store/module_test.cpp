// The store's promises as a consumer of the module meets them.
#include "support/module.hpp"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "support/process.hpp"

namespace qhsm::test {
namespace {

using Handles = std::vector<CK_OBJECT_HANDLE>;

const Bytes kDigest(32, 7);

// Memory that children write and their parent reads, even after killing them.
template <class T>
std::shared_ptr<T> shared_with_children() {
  void* memory =
      ::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return {new (memory) T(), [](T* shared) { ::munmap(shared, sizeof(T)); }};
}

KeyHandles store_pair(const Session& session, const std::string& id) {
  return session.generate_on_curve("prime256v1", {{CKA_TOKEN, true}, {CKA_ID, id}});
}

Handles find_key(const Session& session, CK_OBJECT_CLASS kind, const std::string& id) {
  return session.find({{CKA_CLASS, kind}, {CKA_ID, id}});
}

bool pair_works(const Session& session, const std::string& id) {
  const Handles signer = find_key(session, CKO_PRIVATE_KEY, id);
  const Handles verifier = find_key(session, CKO_PUBLIC_KEY, id);
  return signer.size() == 1 && verifier.size() == 1 &&
         session.verify(mechanism(CKM_ECDSA), verifier[0], kDigest,
                        session.sign(mechanism(CKM_ECDSA), signer[0], kDigest)) == CKR_OK;
}

std::string cli(std::vector<std::string> words) {
  words.insert(words.begin(), required_env("QHSM_TEST_CLI"));
  return run_ok(words);
}

class StoredKeys : public ModuleTest {
 protected:
  std::string file() const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path())) {
      if (entry.path().filename() == "token.db") return entry.path();
    }
    throw std::runtime_error("there is no token file");
  }

  // As a new process would.
  CK_RV start_again(const std::string& pin = kUserPin) {
    p11().C_Finalize(nullptr);
    must(p11().C_Initialize(nullptr), "C_Initialize");
    session = Session(slot);
    return session.login(CKU_USER, pin);
  }
};

TEST_F(StoredKeys, NoPrivateAttributeOrKeyByteIsInTheFile) {
  const Template readable = {{CKA_TOKEN, true}, {CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}};
  const Template named = readable + Template{{CKA_LABEL, "hidden label"}, {CKA_ID, "hidden id"}};
  const auto rsa = session.generate_pair(
      mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN),
      {{CKA_TOKEN, true}, {CKA_MODULUS_BITS, 1024}, {CKA_LABEL, "shown label"}}, named);
  const auto aes = session.generate(mechanism(CKM_AES_KEY_GEN),
                                    readable + Template{{CKA_VALUE_LEN, 32}, {CKA_PRIVATE, false}});
  const std::string content = read_file(file());
  EXPECT_NE(content.find("shown label"), std::string::npos);
  EXPECT_EQ(content.find("hidden"), std::string::npos);
  std::vector<Bytes> secrets = {session.get(aes, CKA_VALUE)};
  for (const auto part : {CKA_PRIVATE_EXPONENT, CKA_PRIME_1, CKA_PRIME_2, CKA_EXPONENT_1}) {
    secrets.push_back(session.get(rsa.private_key, part));
  }
  for (const Bytes& secret : secrets) {
    for (std::size_t at = 0; at + 8 <= secret.size(); at += 8) {
      EXPECT_EQ(content.find(text_of(secret).substr(at, 8)), std::string::npos);
    }
  }
}

TEST_F(StoredKeys, KillingAWriterLosesNothingAndLeavesNoHalfPair) {
  // Each call raises its counter once when it starts, and again when it has been acknowledged.
  struct Progress {
    std::atomic<int> made, destroyed, pin_changes;
  };
  const auto progress = shared_with_children<Progress>();
  const auto pin_number = [](int n) { return n == 0 ? kUserPin : "pin " + std::to_string(n); };
  std::mt19937 random(6);
  int interrupted = 0;
  for (int round = 0; round < (long_mode() ? 500 : 40) || interrupted < 10; ++round) {
    const int made_before = progress->made;
    Child writer([&] {
      for (;;) {
        const int number = progress->made++ / 2;
        store_pair(session, std::to_string(number));
        ++progress->made;
        if (number - progress->destroyed / 2 > 4) {
          const std::string id = std::to_string(progress->destroyed / 2);
          const CK_OBJECT_HANDLE key = find_key(session, CKO_PRIVATE_KEY, id).at(0);
          ++progress->destroyed;
          must(p11().C_DestroyObject(session, key), "C_DestroyObject");
          ++progress->destroyed;
        }
        if (number % 8 != 7) continue;
        const std::string old_pin = pin_number(progress->pin_changes / 2);
        const std::string new_pin = pin_number(progress->pin_changes++ / 2 + 1);
        must(p11().C_SetPIN(session, in(old_pin), old_pin.size(), in(new_pin), new_pin.size()),
             "C_SetPIN");
        ++progress->pin_changes;
      }
      return 0;
    });
    for (int wait = 0; wait < 100'000 && progress->made == made_before; ++wait) ::usleep(200);
    ::usleep(random() % 15'000);
    ASSERT_EQ(writer.kill(SIGKILL), 128 + SIGKILL) << home.log();

    // A call that was cut short may have happened or not. All the others must have.
    const auto settle = [&](std::atomic<int>& counter, auto happened) {
      if (counter % 2 == 0) return;
      ++interrupted;
      counter += happened(counter / 2) ? 1 : -1;
    };
    settle(progress->pin_changes, [&](int n) { return start_again(pin_number(n + 1)) == CKR_OK; });
    ASSERT_OK(start_again(pin_number(progress->pin_changes / 2)));
    const auto exists = [&](int n) {
      return !find_key(session, CKO_PRIVATE_KEY, std::to_string(n)).empty();
    };
    settle(progress->made, exists);
    settle(progress->destroyed, std::not_fn(exists));
    const int made = progress->made / 2;
    const int destroyed = progress->destroyed / 2;
    ASSERT_EQ(std::ssize(session.find({{CKA_CLASS, CKO_PUBLIC_KEY}})), made);
    ASSERT_EQ(std::ssize(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}})), made - destroyed);
    for (int n = destroyed; n < made; ++n) ASSERT_TRUE(pair_works(session, std::to_string(n)));
  }
  ::setenv("QHSM_PIN", pin_number(progress->pin_changes / 2).c_str(), 1);
  cli({"token", "check", "test"});
}

TEST_F(StoredKeys, EightProcessesOfFourThreadsWorkWhileAnotherRotates) {
  constexpr int kProcesses = 8;
  constexpr int kThreads = 4;
  const int rounds = long_mode() ? 40 : 4;
  struct Shared {
    std::atomic<int> finished, rotations;
    // Each thread's newest pair that stays, plus one.
    std::atomic<int> kept[kProcesses * kThreads];
  };
  const auto shared = shared_with_children<Shared>();
  const auto id_of = [](int worker, int n) {
    return std::to_string(worker) + "." + std::to_string(n);
  };
  const auto work = [&](int worker) {
    const Session own(slot);
    for (int round = 0; round < rounds; ++round) {
      const std::string id = id_of(worker, round);
      const KeyHandles passing = store_pair(own, "passing " + id);
      store_pair(own, id);
      shared->kept[worker] = round + 1;
      // Whatever another process has been told is stored must be found at once.
      const int other = (worker + kThreads + round) % (kProcesses * kThreads);
      if (const int kept = shared->kept[other]) {
        EXPECT_TRUE(pair_works(own, id_of(other, kept - 1)));
      }
      // Every process lives through rotations between making a handle and using it.
      while (shared->rotations <= round / 2) ::usleep(2000);
      own.sign(mechanism(CKM_ECDSA), passing.private_key, kDigest);
      EXPECT_OK(p11().C_DestroyObject(own, passing.private_key));
      EXPECT_OK(p11().C_DestroyObject(own, passing.public_key));
      EXPECT_EQ(own.find({{CKA_ID, "passing " + id}}), Handles{});
    }
  };
  std::vector<Child> children;
  children.reserve(kProcesses);
  for (int process = 0; process < kProcesses; ++process) {
    children.emplace_back([&] {
      // Half of them go on with the parent's login, as web servers do.
      if (process % 2 == 0) must(start_again(), "C_Login");
      std::vector<std::thread> threads;
      threads.reserve(kThreads);
      for (int thread = 0; thread < kThreads; ++thread) {
        threads.emplace_back([&, thread] { EXPECT_NO_THROW(work(process * kThreads + thread)); });
      }
      for (std::thread& thread : threads) thread.join();
      ++shared->finished;
      return HasFailure() ? 1 : 0;
    });
  }
  for (; shared->finished < kProcesses && shared->rotations < 2000; ++shared->rotations) {
    cli({"token", "rotate", "test"});
    ::usleep(50'000);
  }
  for (Child& child : children) EXPECT_EQ(child.wait(), 0) << home.log();
  EXPECT_EQ(std::ssize(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}})),
            kProcesses * kThreads * rounds);
  for (int worker = 0; worker < kProcesses * kThreads; ++worker) {
    for (int round = 0; round < rounds; ++round) {
      EXPECT_TRUE(pair_works(session, id_of(worker, round)));
    }
  }
  cli({"token", "check", "test"});
}

TEST_F(StoredKeys, ABitFlipNeverGivesAWrongValueOrALooserPolicy) {
  const Bytes value(200, 0x5a);
  const Template data = {{CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}, {CKA_VALUE, value}};
  session.create(data + Template{{CKA_LABEL, "public"}, {CKA_PRIVATE, false}});
  session.create(data + Template{{CKA_LABEL, "private"}, {CKA_PRIVATE, true}});
  const Template key = {{CKA_TOKEN, true}, {CKA_LABEL, "aes"}, {CKA_VALUE_LEN, 32}};
  const Bytes encrypted = session.encrypt(
      mechanism(CKM_AES_ECB),
      session.generate(mechanism(CKM_AES_KEY_GEN), key + Template{{CKA_PRIVATE, false}}), kDigest);
  const std::string path = file();
  p11().C_Finalize(nullptr);
  const std::string whole = read_file(path);

  std::mt19937 random(7);
  int refusals = 0;
  // The helpers throw when the module reports an error, which is all that it may do about damage.
  const auto succeeds = [&](auto calls) {
    try {
      calls();
      return true;
    } catch (const std::runtime_error&) {
      ++refusals;
      return false;
    }
  };
  const auto only = [&](const char* label) { return session.find({{CKA_LABEL, label}}).at(0); };
  const int flips = long_mode() ? 10'000 : 300;
  for (int flip = 0; flip < flips && !HasFailure(); ++flip) {
    std::string damaged = whole;
    std::size_t at = 0;
    do at = random() % whole.size();
    while (whole[at] == 0 && random() % 16 != 0);
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << random() % 8));
    p11().C_Finalize(nullptr);
    write_file(path, damaged);
    SCOPED_TRACE(at);
    if (!succeeds([&] { must(start_again(), "C_Login"); })) continue;
    succeeds([&] { EXPECT_EQ(session.get(only("public"), CKA_VALUE), value); });
    succeeds([&] { EXPECT_EQ(session.get(only("private"), CKA_VALUE), value); });
    succeeds([&] {
      EXPECT_TRUE(session.flag(only("aes"), CKA_SENSITIVE));
      EXPECT_FALSE(session.flag(only("aes"), CKA_EXTRACTABLE));
      EXPECT_EQ(session.encrypt(mechanism(CKM_AES_ECB), only("aes"), kDigest), encrypted);
    });
  }
  EXPECT_GT(refusals, flips / 20);
  EXPECT_LT(refusals, flips);
  p11().C_Finalize(nullptr);
  write_file(path, whole);
  EXPECT_OK(start_again());
}

}  // namespace
}  // namespace qhsm::test
