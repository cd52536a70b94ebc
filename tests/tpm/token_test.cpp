// TPM tokens as their users meet them: through dlopen and the command line.
#include <tss2/tss2_tpm2_types.h>

#include <atomic>
#include <csignal>

#include "tpm/tpm_token.hpp"
#include "tpm/wiretap.hpp"

namespace qhsm::test {
namespace {

const Bytes kMessage = to_bytes(bytes_of("thirty-two bytes to sign, or so."));

class TpmTokenTest : public ::testing::Test {
 protected:
  void SetUp() override { make_token({}); }

  void TearDown() override {
    p11().C_Finalize(nullptr);
    EXPECT_EQ(tpm.loaded(), "");
  }

  void make_token(const Words& options) {
    recovery_key = recovery_key_in(
        home.init_token("test", options + Words{"--backend", "tpm", "--tcti", tap.tcti()}));
    must(login(), "C_Login");
    const KeyHandles pair = session.generate_on_curve("prime256v1", {{CKA_TOKEN, true}});
    point = session.get(pair.public_key, CKA_EC_POINT);
  }

  // As a program that has just started.
  CK_RV login(CK_USER_TYPE user = CKU_USER, const std::string& pin = kUserPin) {
    p11().C_Finalize(nullptr);
    must(p11().C_Initialize(nullptr), "C_Initialize");
    session = Session(slot_of("test"));
    return session.login(user, pin);
  }

  CK_RV sign_and_verify() const {
    const auto public_key = session.find({{CKA_EC_POINT, point}, {CKA_CLASS, CKO_PUBLIC_KEY}});
    const auto private_key = session.find({{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_KEY_TYPE, CKK_EC}});
    return session.verify(mechanism(CKM_ECDSA), public_key.at(0), kMessage,
                          session.sign(mechanism(CKM_ECDSA), private_key.at(0), kMessage));
  }

  void expect_whole() {
    EXPECT_OK(login(CKU_SO, kSoPin));
    ASSERT_OK(login());
    EXPECT_OK(sign_and_verify());
  }

  // Whatever the PIN, and at no cost.
  void expect_device_error(const std::string& cause) {
    for (const std::string& pin : {kUserPin, std::string("wrong")}) {
      EXPECT_EQ(login(CKU_USER, pin), CKR_DEVICE_ERROR);
    }
    EXPECT_EQ(login(CKU_SO, kSoPin), CKR_DEVICE_ERROR);
    EXPECT_EQ(flags() & CKF_USER_PIN_COUNT_LOW, 0);
    EXPECT_TRUE(mentions(info(), cause));
    EXPECT_TRUE(mentions(home.log(), cause));
  }

  static CK_FLAGS flags() {
    CK_TOKEN_INFO token{};
    must(p11().C_GetTokenInfo(slot_of("test"), &token), "C_GetTokenInfo");
    return token.flags;
  }

  static std::string info() { return qhsm({"token", "info", "test"}).out; }

  Finished recover(const Words& options = {}) const {
    return qhsm(Words{"token", "reseal", "test", "--recovery-key-file", "-"} + options,
                recovery_key);
  }

  Home home;
  Swtpm tpm;
  Wiretap tap{tpm};
  std::string recovery_key;
  Bytes point;
  Session session;
};

TEST_F(TpmTokenTest, SignsAfterLoginWithoutTheTpm) {
  tpm.stop();
  EXPECT_OK(sign_and_verify());
  tpm.start();
  expect_whole();
}

TEST_F(TpmTokenTest, AChangedPcrIsNamedAndTheRecoveryKeyMendsIt) {
  tpm.extend(8);
  expect_whole();
  tpm.extend(7);
  expect_device_error("in PCR 7:");
  EXPECT_EQ(tpm.failed_tries(), 0);
  EXPECT_TRUE(refused(qhsm({"token", "reseal", "test"}), "PCR 7"));

  ASSERT_TRUE(done(recover()));
  EXPECT_OK(session.login());  // A running program needs no restart.
  expect_whole();
}

TEST_F(TpmTokenTest, AnotherTpmIsNamedAndTheRecoveryKeyMovesTheToken) {
  tpm.replace();
  expect_device_error("another TPM");
  EXPECT_EQ(tpm.failed_tries(), 0);

  const Swtpm third;
  ASSERT_TRUE(done(recover({"--tcti", third.tcti()})));
  expect_whole();
  third.extend(0);
  expect_device_error("in PCR 0:");
}

TEST_F(TpmTokenTest, WithNoTpmTheFileJudgesNoPinAndTheModulePrintsNothing) {
  const std::string file = home / ("tokens/" + std::to_string(slot_of("test")) + "/token.db");
  p11().C_Finalize(nullptr);
  const std::string before = read_file(file);
  tpm.stop();
  ::testing::internal::CaptureStderr();
  expect_device_error("cannot use the TPM");
  tpm.start();
  const unsigned after_power_cut = tpm.failed_tries();
  EXPECT_EQ(login(CKU_USER, "wrong"), CKR_PIN_INCORRECT);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(tpm.failed_tries(), after_power_cut + 1);

  // Putting the old file back undoes the token's count of tries, but not the chip's.
  p11().C_Finalize(nullptr);
  write_file(file, before);
  EXPECT_EQ(login(CKU_SO, "wrong"), CKR_PIN_INCORRECT);
  EXPECT_EQ(tpm.failed_tries(), after_power_cut + 2);
}

TEST_F(TpmTokenTest, LockoutIsPinLockedAndItsEndIsShown) {
  tpm.tool({"tpm2_dictionarylockout", "--setup-parameters", "--max-tries=2", "--recovery-time=900",
            "--lockout-recovery-time=900"});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(login(CKU_USER, "wrong"), CKR_PIN_INCORRECT);
  EXPECT_EQ(login(), CKR_PIN_LOCKED);
  EXPECT_EQ(login(CKU_SO, kSoPin), CKR_PIN_LOCKED);
  EXPECT_TRUE(mentions(info(), "ends within 900 seconds"));
  tpm.tool({"tpm2_dictionarylockout", "--clear-lockout"});
  expect_whole();
}

TEST_F(TpmTokenTest, NewPinsAreSealedToo) {
  const std::string pin = "changed";
  ASSERT_OK(p11().C_SetPIN(session, in(kUserPin), kUserPin.size(), in(pin), pin.size()));
  EXPECT_EQ(login(), CKR_PIN_INCORRECT);
  EXPECT_OK(login(CKU_USER, pin));
  ASSERT_OK(login(CKU_SO, kSoPin));
  ASSERT_OK(p11().C_InitPIN(session, in(kUserPin), kUserPin.size()));
  expect_whole();
  tpm.extend(7);
  expect_device_error("PCR 7");
  ASSERT_TRUE(done(recover()));
  expect_whole();
}

TEST_F(TpmTokenTest, APinResealsAheadOfAnUpdate) {
  const Finished resealed =
      qhsm({"token", "reseal", "test", "--pcrs", "7=" + tpm.pcr_after_extend(7) + ",9"});
  ASSERT_TRUE(done(resealed));
  EXPECT_TRUE(mentions(resealed.out, "no PIN works until the given values are in PCR 7"));
  EXPECT_TRUE(mentions(resealed.out, "no longer bound to PCR 0"));
  expect_device_error("PCR 7");
  tpm.extend(7);
  tpm.extend(0);
  expect_whole();
}

TEST_F(TpmTokenTest, ARefusedResealChangesNothing) {
  EXPECT_TRUE(refused(recover({"--pcrs", "7=12"}), "64 hex digits", 2));
  EXPECT_TRUE(refused(recover({"--tcti", "cmd:touch " + home / "ran"}), "is not accepted", 2));
  EXPECT_FALSE(std::filesystem::exists(home / "ran"));
  recovery_key[0] = recovery_key[0] == '2' ? '3' : '2';
  EXPECT_TRUE(refused(recover(), "recovery key"));
  expect_whole();
  home.init_token("plain");
  EXPECT_TRUE(refused(qhsm({"token", "reseal", "plain"}), "not a TPM token"));
}

TEST_F(TpmTokenTest, AResealThatIsKilledLeavesTheOldOrTheNewState) {
  p11().C_Finalize(nullptr);
  write_file(home / "key", recovery_key);
  int old_states = 0;
  // Kill it later each time: at its first seal, then further and further past its last.
  for (int delay = -1;; delay = delay < 0 ? 0 : 2 * delay + 200) {
    tpm.extend(7);
    std::atomic<int> seals = 0;
    tap.on_response([&](std::uint32_t command, Bytes&) { seals += command == TPM2_CC_Create; });
    Child reseal = Child::spawn({required_env("QHSM_TEST_CLI"), "token", "reseal", "test",
                                 "--recovery-key-file", home / "key"},
                                home / "output");
    for (int i = 0; i < 300'000 && seals < (delay < 0 ? 1 : 2); ++i) usleep(100);
    usleep(std::max(delay, 0));
    const int status = reseal.kill(SIGKILL);
    tap.on_response(nullptr);
    for (const char* kind : {"-t", "-l"}) tpm.tool({"tpm2_flushcontext", kind});

    if (login() == CKR_DEVICE_ERROR) {
      ASSERT_EQ(status, 128 + SIGKILL) << read_file(home / "output");
      ++old_states;
      EXPECT_EQ(login(CKU_SO, kSoPin), CKR_DEVICE_ERROR);
      ASSERT_TRUE(done(recover()));
    }
    expect_whole();
    if (status == 0) break;
  }
  EXPECT_GT(old_states, 0);
}

TEST_F(TpmTokenTest, ABackupSaysWhyItCannotBeRestoredOnAnotherTpm) {
  ASSERT_TRUE(done(qhsm({"token", "backup", "test", home / "backup"})));
  ASSERT_TRUE(done(qhsm({"token", "delete", "test", "--yes"})));
  tpm.replace();
  EXPECT_TRUE(refused(qhsm({"token", "restore", home / "backup"}), "another TPM"));
  ASSERT_TRUE(
      done(qhsm({"token", "restore", home / "backup", "--recovery-key-file", "-"}, recovery_key)));
  ASSERT_TRUE(done(recover()));
  expect_whole();
}

TEST_F(TpmTokenTest, FiveHundredLoginsLeaveNothingLoaded) {
  for (int i = 0; i < 500; ++i) {
    ASSERT_OK(p11().C_Logout(session));
    if (i % 50 == 0) {
      ASSERT_EQ(session.login(CKU_USER, "wrong"), CKR_PIN_INCORRECT);
    }
    ASSERT_OK(session.login());
  }
  EXPECT_OK(sign_and_verify());
}

// The children carry on with their parent's session, as a web server's workers do.
TEST_F(TpmTokenTest, EightProcessesLogInAtOnce) {
  ASSERT_TRUE(done(recover({"--tcti", tpm.tcti()})));
  std::vector<Child> workers;
  workers.reserve(8);
  for (int i = 0; i < 8; ++i) {
    workers.emplace_back([&] {
      for (int round = 0; round < 8; ++round) {
        must(sign_and_verify(), "C_Verify");
        must(p11().C_Logout(session), "C_Logout");
        must(session.login(), "C_Login");
      }
      return 0;
    });
  }
  for (Child& worker : workers) EXPECT_EQ(worker.wait(), 0) << home.log();
  EXPECT_OK(sign_and_verify());
  EXPECT_FALSE(mentions(home.log(), "the TPM is full"));
}

class ResidentTest : public TpmTokenTest {
 protected:
  void SetUp() override { make_token({"--resident"}); }

  CK_OBJECT_HANDLE import(const std::string& label, const std::string& algorithm) {
    run_ok({"openssl", "genpkey", "-algorithm", algorithm, "-out", home / label, "-pkeyopt",
            algorithm == "EC" ? "group:P-256" : "bits:2048"});
    EXPECT_TRUE(done(qhsm({"key", "import", home / label, "--token", "test", "--label", label})));
    return session.find({{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_LABEL, label}}).at(0);
  }
};

TEST_F(ResidentTest, KeysAreMadeAndUsedInTheChip) {
  const KeyHandles rsa = session.generate_rsa(2048);
  for (const CK_MECHANISM_TYPE type : {CKM_SHA256_RSA_PKCS, CKM_RSA_X_509}) {
    const Bytes signature = session.sign(mechanism(type), rsa.private_key, kMessage);
    EXPECT_OK(session.verify(mechanism(type), rsa.public_key, kMessage, signature));
  }
  const Bytes plaintext = to_bytes(bytes_of("a session key, which the bus must not see"));
  const Bytes encrypted = session.encrypt(mechanism(CKM_RSA_PKCS), rsa.public_key, plaintext);
  EXPECT_EQ(session.decrypt(mechanism(CKM_RSA_PKCS), rsa.private_key, encrypted), plaintext);
  EXPECT_TRUE(tap.saw_part_of(encrypted));
  EXPECT_FALSE(tap.saw_part_of(plaintext));

  const KeyHandles ec = session.generate_on_curve("prime256v1");
  for (const std::size_t size : {1, 20, 32, 64}) {
    const Bytes digest(size, 0xfe);
    EXPECT_OK(session.verify(mechanism(CKM_ECDSA), ec.public_key, digest,
                             session.sign(mechanism(CKM_ECDSA), ec.private_key, digest)));
  }
  tpm.stop();
  EXPECT_THROW(session.sign(mechanism(CKM_ECDSA), ec.private_key, kMessage), std::exception);
  tpm.start();
  EXPECT_OK(sign_and_verify());
}

TEST_F(ResidentTest, ImportedKeysAgreeWithOpensslAndNeverShowOnTheBus) {
  const Bytes signature =
      session.sign(mechanism(CKM_SHA256_RSA_PKCS), import("rsa", "RSA"), kMessage);
  EXPECT_EQ(text_of(signature), run_ok({"openssl", "dgst", "-sha256", "-sign", home / "rsa"},
                                       std::string(text_of(kMessage))));

  import("ec", "EC");
  run_ok(
      {"openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256", "-out", home / "peer"});
  const std::string peer =
      run_ok({"openssl", "pkey", "-in", home / "peer", "-pubout", "-outform", "DER"});
  write_file(home / "peer.der", peer);
  const std::string expected = run_ok({"openssl", "pkeyutl", "-derive", "-inkey", home / "ec",
                                       "-peerform", "DER", "-peerkey", home / "peer.der"});
  const CK_OBJECT_HANDLE key =
      session.find({{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_LABEL, "ec"}}).at(0);
  ASSERT_OK(session.set(key, {{CKA_DERIVE, true}}));
  CK_ECDH1_DERIVE_PARAMS with_peer{CKD_NULL, 0, nullptr, 65, in(bytes_of(peer).last(65))};
  CK_MECHANISM ecdh = mechanism(CKM_ECDH1_DERIVE, with_peer);
  const Template readable = {{CKA_CLASS, CKO_SECRET_KEY},
                             {CKA_KEY_TYPE, CKK_GENERIC_SECRET},
                             {CKA_SENSITIVE, false},
                             {CKA_EXTRACTABLE, true}};
  CK_OBJECT_HANDLE shared = 0;
  ASSERT_OK(p11().C_DeriveKey(session, &ecdh, key, readable.data(), readable.size(), &shared));
  EXPECT_EQ(text_of(session.get(shared, CKA_VALUE)), expected);
  EXPECT_FALSE(tap.saw_part_of(bytes_of(expected)));

  // In these encodings the scalar comes first, and everything after d is secret.
  const std::string ec = run_ok({"openssl", "ec", "-in", home / "ec", "-outform", "DER"});
  const std::string rsa =
      run_ok({"openssl", "rsa", "-in", home / "rsa", "-outform", "DER", "-traditional"});
  EXPECT_FALSE(tap.saw_part_of(bytes_of(ec).subspan(7, 32)));
  EXPECT_FALSE(tap.saw_part_of(bytes_of(rsa).subspan(280)));
  EXPECT_TRUE(tap.saw_part_of(bytes_of(rsa).first(200)));
}

TEST_F(ResidentTest, OtherKeysAreRefusedNotKeptOutside) {
  for (const char* type : {"rsa3072", "p384", "ed25519"}) {
    EXPECT_EQ(qhsm({"key", "generate", type, "--token", "test", "--type", type}).status, 1);
  }
  run_ok({"openssl", "genpkey", "-algorithm", "RSA", "-pkeyopt", "e:3", "-out", home / "key"});
  EXPECT_TRUE(refused(qhsm({"key", "import", home / "key", "--token", "test", "--label", "three"}),
                      "65537"));
  EXPECT_EQ(session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).size(), 1);
}

TEST_F(ResidentTest, KeysOutliveAnUpdateButNotTheirTpm) {
  tpm.extend(7);
  ASSERT_TRUE(done(recover()));
  expect_whole();

  const Swtpm other;
  EXPECT_TRUE(mentions(recover({"--tcti", other.tcti()}).out, "made in the old TPM"));
  ASSERT_OK(login());
  EXPECT_THROW(sign_and_verify(), std::exception);
  EXPECT_TRUE(mentions(home.log(), "resident in another TPM"));

  ASSERT_TRUE(done(recover({"--tcti", tpm.tcti()})));
  expect_whole();
}

TEST_F(ResidentTest, ThreadsAndForkedChildrenShareThreeSlots) {
  ASSERT_TRUE(done(recover({"--tcti", tpm.tcti()})));
  ASSERT_OK(login());
  const CK_OBJECT_HANDLE key = session.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).at(0);
  const CK_SLOT_ID slot = slot_of("test");
  const auto sign_often = [&] {
    const Session own(slot);
    for (int i = 0; i < 25; ++i) own.sign(mechanism(CKM_ECDSA), key, kMessage);
    return 0;
  };
  std::vector<Child> workers;
  workers.reserve(4);
  for (int i = 0; i < 4; ++i) workers.emplace_back(sign_often);
  const std::jthread first(sign_often);
  const std::jthread second(sign_often);
  for (Child& worker : workers) EXPECT_EQ(worker.wait(), 0) << home.log();
}

}  // namespace
}  // namespace qhsm::test
