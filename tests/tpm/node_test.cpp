// A node whose store opens with no credential, but only on its TPM.
#include "tpm/tpm_token.hpp"

namespace qhsm::test {
namespace {

class TpmNodeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(done(node("init", {"--backend", "tpm", "--tcti", tpm.tcti(), "--pcrs", "4,7",
                                   "--recovery-key-out", dir / "key"})));
  }
  void TearDown() override { EXPECT_EQ(tpm.loaded(), ""); }

  Finished node(const std::string& command, const Words& options = {}) const {
    return run(Words{required_env("QHSM_TEST_NODE"), command, dir / "node"} + options);
  }
  // Reading the audit log opens the store as serving does, and needs no group.
  Finished unlock() const { return node("audit"); }
  Finished recover() const { return node("reseal", {"--recovery-key-file", dir / "key"}); }

  TempDir dir;
  Swtpm tpm{{.max_tries = 2}};
};

TEST_F(TpmNodeTest, OpensUnattendedAfterAnyNumberOfPowerCuts) {
  EXPECT_FALSE(std::filesystem::exists(dir / "node/credential"));
  for (int cuts = 0; cuts < 4; ++cuts) {
    EXPECT_TRUE(done(unlock()));
    tpm.stop();
    EXPECT_TRUE(refused(unlock(), "cannot use the TPM"));
    tpm.start();
  }
  EXPECT_EQ(tpm.failed_tries(), 0);
}

TEST_F(TpmNodeTest, NeedsItsRecoveryKeyInAnotherBootStateOrOnAnotherTpm) {
  tpm.extend(4);
  EXPECT_TRUE(refused(unlock(), "PCR 4"));
  EXPECT_TRUE(refused(node("reseal"), "PCR 4"));
  ASSERT_TRUE(done(recover()));
  EXPECT_TRUE(done(unlock()));

  tpm.replace();
  EXPECT_TRUE(refused(unlock(), "another TPM"));
  ASSERT_TRUE(done(recover()));
  EXPECT_TRUE(done(unlock()));
  tpm.extend(4);
  EXPECT_TRUE(refused(unlock(), "PCR 4"));
}

TEST_F(TpmNodeTest, IsNotMadeIfItsRecoveryKeyCannotBeWritten) {
  const Words init = Words{required_env("QHSM_TEST_NODE"), "init", dir / "other"} +
                     Words{"--backend", "tpm", "--tcti", tpm.tcti(), "--recovery-key-out"};
  EXPECT_TRUE(refused(run(init + Words{dir / "missing/key"}), "missing/key"));
  EXPECT_TRUE(done(run(init + Words{dir / "other-key"})));
}

TEST_F(TpmNodeTest, ResealsAheadOfAnUpdateWithoutIt) {
  ASSERT_TRUE(done(node("reseal", {"--pcrs", "4,7=" + tpm.pcr_after_extend(7)})));
  EXPECT_TRUE(refused(unlock(), "PCR 7"));
  tpm.extend(7);
  EXPECT_TRUE(done(unlock()));
}

}  // namespace
}  // namespace qhsm::test
