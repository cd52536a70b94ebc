// The guard against a real swtpm, with secrets that the test knows.
#include "tpm/guard.hpp"

#include <fcntl.h>
#include <pty.h>

#include <semaphore>

#include "support/expect_rv.hpp"
#include "tpm/causes.hpp"
#include "tpm/root.hpp"
#include "tpm/session.hpp"
#include "tpm/wiretap.hpp"

namespace qhsm::test {
namespace {

using namespace tpm;

const Bytes kAuth = to_bytes(bytes_of("thirty-two bytes from the PIN..."));
const Bytes kWrongAuth(32, 7);
const Bytes kSecret = to_bytes(bytes_of("what only the TPM may give back"));
const std::string kRootAttributes =
    "--attributes=fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt";

Settings settings_for(const std::string& tcti, const std::string& pcrs = "0,7") {
  return tpm::bind({}, {{"tcti", tcti}, {"pcrs", pcrs}}).settings;
}

class GuardTest : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(tpm.loaded(), ""); }
  Bytes unseal(const Bytes& auth = kAuth) { return to_bytes(guard.unseal(auth, blob).expose()); }

  // tpm2-tools leave what they load.
  std::string tool(const std::vector<std::string>& command) {
    const OnExit flush([&] { tpm.tool({"tpm2_flushcontext", "-t"}); });
    return tpm.tool(command);
  }
  void derive_root(const std::string& owner_password = "") {
    tool({"tpm2_createprimary", "-G", "ecc256:aes128cfb", kRootAttributes, "-P", owner_password,
          "-c", dir / "root"});
  }

  TempDir dir;
  Swtpm tpm;
  Wiretap tap{tpm};
  Settings settings = settings_for(tap.tcti());
  Guard guard{settings};
  Bytes blob = guard.seal(kAuth, kSecret);
};

TEST_F(GuardTest, TheTrafficShowsNoSecret) {
  EXPECT_EQ(unseal(), kSecret);
  EXPECT_EQ(rv_of([&] { unseal(kWrongAuth); }), CKR_PIN_INCORRECT);
  EXPECT_FALSE(tap.saw_part_of(kAuth));
  EXPECT_FALSE(tap.saw_part_of(kSecret));
  EXPECT_TRUE(tap.saw_part_of(ByteView(blob).last(32)));
}

TEST_F(GuardTest, PasswordsMayEndInZerosAndPcrsMayBeManyOrNone) {
  Bytes short_auth(32);
  short_auth[0] = 1;
  for (const char* pcrs : {"none", "0,1,2,3,4,5,6,7,8,9,15,16,23"}) {
    Guard other(settings_for(tpm.tcti(), pcrs));
    for (const Bytes& auth : {short_auth, Bytes(32)}) {
      EXPECT_EQ(to_bytes(other.unseal(auth, other.seal(auth, kSecret)).expose()), kSecret);
    }
  }
}

// tpm2-tools play a program that skips our checks.
TEST_F(GuardTest, TheTpmItselfEnforcesPcrsAndPin) {
  CborReader in(blob);
  in.array();
  in.uint();
  const StoredObject sealed = read_object(in);
  write_file(dir / "public",
             text_of(marshal(Tss2_MU_TPM2B_PUBLIC_Marshal, {0, sealed.public_area}).expose()));
  write_file(
      dir / "private",
      text_of(
          marshal(Tss2_MU_TPM2B_PRIVATE_Marshal, sized<TPM2B_PRIVATE>(sealed.wrapped)).expose()));
  derive_root();
  tool({"tpm2_load", "-C", dir / "root", "-u", dir / "public", "-r", dir / "private", "-c",
        dir / "sealed"});
  const std::string password = "hex:" + to_hex(kAuth);
  const auto unseal_by_policy = [&](bool with_pin) {
    tool({"tpm2_startauthsession", "--policy-session", "-S", dir / "session"});
    const OnExit flush([&] {
      tool({"tpm2_flushcontext", "--saved-session"});
      tool({"tpm2_flushcontext", "--loaded-session"});
    });
    tool({"tpm2_policypcr", "-S", dir / "session", "-l", "sha256:0,7"});
    if (with_pin) tool({"tpm2_policyauthvalue", "-S", dir / "session"});
    return tool({"tpm2_unseal", "-c", dir / "sealed", "-p",
                 "session:" + dir / "session" + (with_pin ? "+" + password : "")});
  };
  const auto refusal = [](auto action) -> std::string {
    try {
      return action();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(unseal_by_policy(true), text_of(kSecret));
  EXPECT_TRUE(mentions(refusal([&] { return unseal_by_policy(false); }), "policy check failed"));
  EXPECT_TRUE(
      mentions(refusal([&] { return tool({"tpm2_unseal", "-c", dir / "sealed", "-p", password}); }),
               "authValue or authPolicy is not available"));
  tpm.extend(7);
  EXPECT_TRUE(mentions(refusal([&] { return unseal_by_policy(true); }), "policy check failed"));
}

TEST_F(GuardTest, SettingsEditedToTheNewBootStateOpenNothing) {
  tpm.extend(7);
  Guard edited(settings_for(tpm.tcti()));
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "policy", [&] { edited.unseal(kAuth, blob); }));
  EXPECT_EQ(tpm.failed_tries(), 0);
}

TEST_F(GuardTest, AnUnrelatedPcrThatMovesIsRetriedABoundedNumberOfTimes) {
  int moves_left = 3;
  int moved = 0;
  tap.on_response([&](std::uint32_t command, Bytes&) {
    if (command != TPM2_CC_PolicyPCR || moves_left-- <= 0) return;
    tpm.extend(10);
    ++moved;
  });
  EXPECT_EQ(unseal(), kSecret);
  EXPECT_EQ(moved, 3);
  moves_left = 1000;
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "PCR have changed", [&] { unseal(); }));
  EXPECT_EQ(moved, 13);
  EXPECT_EQ(tpm.failed_tries(), 0);
}

TEST_F(GuardTest, AnAlteredResponseIsRefused) {
  tap.on_response([](std::uint32_t command, Bytes& response) {
    const bool has_result = response.size() > 20;  // Else the TPM asks for the command again.
    if (has_result && (command == TPM2_CC_Unseal || command == TPM2_CC_Create)) response[20] ^= 1;
  });
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "altered", [&] { unseal(); }));
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "altered", [&] { guard.seal(kAuth, kSecret); }));
}

TEST_F(GuardTest, NothingIsSaltedToARootThatWasSwappedOnTheBus) {
  bool session_started = false;
  tap.on_response([&](std::uint32_t command, Bytes& response) {
    if (command == TPM2_CC_CreatePrimary) response.at(60) ^= 1;  // In the key, not in its name.
    session_started |= command == TPM2_CC_StartAuthSession;
  });
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "another TPM", [&] { unseal(); }));
  EXPECT_FALSE(session_started);
}

TEST_F(GuardTest, ADamagedBlobIsADeviceErrorThatCostsNoTryAndPrintsNothing) {
  ::testing::internal::CaptureStderr();
  for (std::size_t at = 0; at < blob.size(); ++at) {
    Bytes damaged = blob;
    damaged[at] ^= 1 << at % 8;
    EXPECT_EQ(rv_of([&] { guard.unseal(kAuth, damaged); }), CKR_DEVICE_ERROR) << at;
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(tpm.failed_tries(), 0);
}

TEST_F(GuardTest, WhatBrokenConversationsLeftInTheTpmIsClearedAway) {
  for (int i = 0; i < 4; ++i) {
    tap.on_response([](std::uint32_t command, Bytes& response) {
      if (command == TPM2_CC_PolicyPCR) response.clear();
    });
    EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "closed the connection", [&] { unseal(); }));
    EXPECT_NE(tpm.loaded(), "");
  }
  tap.on_response(nullptr);
  EXPECT_EQ(unseal(), kSecret);
  tool({"tpm2_flushcontext", "--loaded-session"});
}

TEST_F(GuardTest, AnotherProgramsObjectsAreNeverFlushed) {
  for (int i = 0; i < 2; ++i) tpm.tool({"tpm2_createprimary", "-G", "ecc256"});
  const std::string theirs = tpm.loaded();
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "out of memory", [&] { unseal(); }));
  EXPECT_EQ(tpm.loaded(), theirs);
  tpm.tool({"tpm2_flushcontext", "-t"});
}

TEST_F(GuardTest, SomethingThatIsNoTpmIsNamed) {
  tap.on_response([](std::uint32_t, Bytes& response) {
    response = to_bytes(bytes_of("HTTP/1.1 400 Bad Request\r\n\r\n"));
  });
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "does not answer as a TPM 2.0", [&] { unseal(); }));
}

TEST_F(GuardTest, ASilentTpmEndsTheCallAtItsDeadline) {
  if (!long_mode()) GTEST_SKIP() << "takes 20 seconds";
  std::binary_semaphore given_up(0);
  tap.on_response([&](std::uint32_t, Bytes&) { given_up.acquire(); });
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "did not answer in time", [&] { unseal(); }));
  given_up.release();
  tap.on_response(nullptr);
}

TEST_F(GuardTest, WithAnOwnerPasswordItNeedsAPersistentRoot) {
  tpm.tool({"tpm2_changeauth", "-c", "owner", "secret"});
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "owner password", [&] { unseal(); }));
  derive_root("secret");
  tool({"tpm2_evictcontrol", "-P", "secret", "-c", dir / "root", "0x81000002"});
  EXPECT_EQ(unseal(), kSecret);
  EXPECT_EQ(settings_for(tpm.tcti()).root_name, settings.root_name);
}

TEST_F(GuardTest, PowerCutsLockOutPinsButNeitherTheRootNorUnattendedSecrets) {
  tpm.tool({"tpm2_dictionarylockout", "--setup-parameters", "--max-tries=2", "--recovery-time=600",
            "--lockout-recovery-time=600"});
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(unseal(), kSecret);
    tpm.stop();
    tpm.start();
  }
  EXPECT_TRUE(fails_with(CKR_PIN_LOCKED, "within 600 seconds", [&] { unseal(); }));
  settings.unattended = true;
  Guard unattended(settings);
  EXPECT_EQ(to_bytes(unattended.unseal(kAuth, unattended.seal(kAuth, kSecret)).expose()), kSecret);
}

TEST_F(GuardTest, ABankThatIsOffIsRefused) {
  tpm.tool({"tpm2_pcrallocate", "sha1:all+sha256:none"});
  tpm.stop();
  tpm.start();
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "bank is off", [&] { settings_for(tpm.tcti()); }));
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "bank is off", [&] { unseal(); }));
}

Child spawn_swtpm(const TempDir& dir, std::vector<std::string> command) {
  command.insert(command.end(), {"--tpm2", "--tpmstate", "dir=" + dir.path().string(), "--pid",
                                 "file=" + dir / "pid", "--flags", "not-need-init,startup-clear"});
  Child child = Child::spawn(command, dir / "log");
  for (int i = 0; i < 3000 && !std::filesystem::exists(dir / "pid"); ++i) usleep(10'000);
  return child;
}

TEST(Link, ReachesAnSwtpmOnAUnixSocket) {
  const TempDir dir;
  const Child swtpm =
      spawn_swtpm(dir, {"swtpm", "socket", "--server", "type=unixio,path=" + dir / "socket"});
  Guard guard(settings_for("swtpm:path=" + dir / "socket"));
  EXPECT_EQ(to_bytes(guard.unseal(kAuth, guard.seal(kAuth, kSecret)).expose()), kSecret);
}

// A raw terminal with swtpm at its other end stands where /dev/tpmrm0 would.
TEST(Link, ReachesACharacterDeviceAndWritesToNoOtherFile) {
  const TempDir dir;
  termios raw{};
  cfmakeraw(&raw);
  int ends[2] = {};
  ASSERT_EQ(openpty(&ends[0], &ends[1], nullptr, &raw, nullptr), 0);
  const FileDescriptor chip_end(ends[0]);
  const FileDescriptor device(ends[1]);
  const Child swtpm = spawn_swtpm(dir, {"swtpm", "chardev", "--fd", std::to_string(ends[0])});
  Pcrs values;
  with_root({.place = ptsname(ends[0])}, {},
            [&](Chip& chip, const LoadedObject&) { values = current_values(chip, {{7, {}}}); });
  EXPECT_EQ(values, (Pcrs{{7, Bytes(32)}}));

  write_file(dir / "file", "");
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "not a device", [&] { Link({.place = dir / "file"}); }));
  EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "No such file", [&] { Link({.place = dir / "no"}); }));
}

}  // namespace
}  // namespace qhsm::test
