#include <fmt/core.h>
#include <sys/stat.h>

#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using Slots = std::vector<CK_SLOT_ID>;
const Template kStoredData{{CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}};
constexpr CK_FLAGS kPinFlags =
    CKF_USER_PIN_COUNT_LOW | CKF_USER_PIN_FINAL_TRY | CKF_USER_PIN_LOCKED;

class Tokens : public ModuleTest {
 protected:
  static CK_FLAGS flags(CK_SLOT_ID id) {
    CK_TOKEN_INFO info;
    must(p11().C_GetTokenInfo(id, &info), "C_GetTokenInfo");
    return info.flags;
  }
  static Slots slots() {
    CK_ULONG count = 0;
    must(p11().C_GetSlotList(CK_TRUE, nullptr, &count), "C_GetSlotList");
    Slots ids(count);
    must(p11().C_GetSlotList(CK_TRUE, ids.data(), &count), "C_GetSlotList");
    return ids;
  }
  static CK_RV init_token(CK_SLOT_ID id, const std::string& pin, const char* label) {
    return p11().C_InitToken(id, in(pin), pin.size(), in(fmt::format("{:32}", label)));
  }
  CK_RV set_pin(const std::string& old_pin, const std::string& new_pin) {
    return p11().C_SetPIN(session, in(old_pin), old_pin.size(), in(new_pin), new_pin.size());
  }
  CK_STATE state() {
    CK_SESSION_INFO info;
    must(p11().C_GetSessionInfo(session, &info), "C_GetSessionInfo");
    return info.state;
  }
};

TEST_F(Tokens, KeepTheSlotThatTheyWereMadeIn) {
  ASSERT_EQ(slots(), (Slots{0, 1}));
  EXPECT_EQ(flags(1) & CKF_TOKEN_INITIALIZED, 0U);
  EXPECT_EQ(init_token(1, "123", "second"), CKR_PIN_LEN_RANGE);
  ASSERT_OK(init_token(1, kSoPin, "second"));
  EXPECT_EQ(Session(1).login(), CKR_USER_PIN_NOT_INITIALIZED);
  home.init_token("third");
  std::filesystem::remove_all(home / "tokens/1");
  restart();
  EXPECT_EQ(slots(), (Slots{0, 2, 3}));
  EXPECT_EQ(slot_of("third"), 2U);
  EXPECT_EQ(std::filesystem::status(home / "tokens/2/token.db").permissions(),
            std::filesystem::perms(0600));
}

TEST_F(Tokens, InitTokenEmptiesAUsedOneOnlyForItsOfficer) {
  session.create(kStoredData);
  EXPECT_EQ(init_token(slot, kSoPin, "again"), CKR_SESSION_EXISTS);
  ASSERT_OK(p11().C_CloseAllSessions(slot));
  EXPECT_EQ(init_token(slot, kUserPin, "again"), CKR_PIN_INCORRECT);
  ASSERT_OK(init_token(slot, kSoPin, "again"));
  session = Session(slot_of("again"));
  ASSERT_OK(session.login(CKU_SO, kSoPin));
  ASSERT_OK(p11().C_InitPIN(session, in(kUserPin), kUserPin.size()));
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login());
  EXPECT_TRUE(session.find({}).empty());
}

TEST_F(Tokens, LoginFollowsTheRulesOfSessions) {
  EXPECT_EQ(session.login(), CKR_USER_ALREADY_LOGGED_IN);
  EXPECT_EQ(session.login(CKU_SO, kSoPin), CKR_USER_ANOTHER_ALREADY_LOGGED_IN);
  EXPECT_EQ(session.login(7), CKR_USER_TYPE_INVALID);
  ASSERT_OK(p11().C_CloseSession(session));
  session = Session(slot, 0);
  EXPECT_EQ(state(), CKS_RO_PUBLIC_SESSION);
  EXPECT_EQ(p11().C_Logout(session), CKR_USER_NOT_LOGGED_IN);
  EXPECT_EQ(session.login(CKU_SO, kSoPin), CKR_SESSION_READ_ONLY_EXISTS);
  EXPECT_OK(p11().C_LoginUser(session, CKU_USER, in(kUserPin), kUserPin.size(), nullptr, 0));
  EXPECT_EQ(state(), CKS_RO_USER_FUNCTIONS);
}

TEST_F(Tokens, WrongPinsFromManyProcessesLockAndTheOfficerResets) {
  session.create(kStoredData);
  ASSERT_OK(p11().C_Logout(session));
  const auto guess = [&](int times) {
    for (int i = 0; i < times; ++i) {
      EXPECT_EQ(Child([&] { return session.login(CKU_USER, "wrong"); }).wait(),
                int{CKR_PIN_INCORRECT});
    }
    return flags(slot) & kPinFlags;
  };
  EXPECT_EQ(guess(3), CKF_USER_PIN_COUNT_LOW);
  ASSERT_OK(session.login());
  ASSERT_OK(p11().C_Logout(session));
  EXPECT_EQ(guess(0), 0U);
  EXPECT_EQ(guess(9), CKF_USER_PIN_COUNT_LOW | CKF_USER_PIN_FINAL_TRY);
  EXPECT_NE(guess(1) & CKF_USER_PIN_LOCKED, 0U);
  EXPECT_EQ(session.login(), CKR_PIN_LOCKED);

  for (int i = 0; i < 12; ++i) EXPECT_EQ(session.login(CKU_SO, "wrong"), CKR_PIN_INCORRECT);
  ASSERT_OK(session.login(CKU_SO, kSoPin));
  ASSERT_OK(p11().C_InitPIN(session, in(std::string("fresh")), 5));
  ASSERT_OK(p11().C_Logout(session));
  ASSERT_OK(session.login(CKU_USER, "fresh"));
  EXPECT_EQ(session.find({}).size(), 1U);
}

TEST_F(Tokens, APinChangeLogsOtherProcessesOutButARotationDoesNot) {
  const CK_OBJECT_HANDLE object = session.create(kStoredData + Template{{CKA_VALUE, "v"}});
  run_ok({required_env("QHSM_TEST_CLI"), "token", "rotate", "test"});
  EXPECT_EQ(session.get(object, CKA_VALUE), Bytes{'v'});
  EXPECT_EQ(set_pin("wrong", "second"), CKR_PIN_INCORRECT);
  EXPECT_EQ(set_pin(kUserPin, "2nd"), CKR_PIN_LEN_RANGE);
  ASSERT_OK(set_pin(kUserPin, "second"));
  EXPECT_EQ(session.get(object, CKA_VALUE), Bytes{'v'});
  EXPECT_EQ(Child([&] { return set_pin("second", "third"); }).wait(), 0);
  EXPECT_EQ(state(), CKS_RW_PUBLIC_SESSION);
  EXPECT_EQ(session.login(CKU_USER, "second"), CKR_PIN_INCORRECT);
  ASSERT_OK(session.login(CKU_USER, "third"));
  EXPECT_EQ(session.find({}).size(), 1U);
}

TEST_F(Tokens, AReadOnlyOneLogsInAndSigns) {
  session.generate_on_curve("ED25519", {{CKA_TOKEN, true}});
  ASSERT_OK(p11().C_Finalize(nullptr));
  for (const char* name : {"", "tokens", "tokens/0", "tokens/0/token.db"})
    chmod((home / name).c_str(), 0555);
  const auto as_reader = [&] {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) return 1;
    must(p11().C_Initialize(nullptr), "C_Initialize");
    CK_SESSION_HANDLE refused = 0;
    EXPECT_NE(flags(slot) & CKF_WRITE_PROTECTED, 0U);
    EXPECT_EQ(
        p11().C_OpenSession(slot, CKF_SERIAL_SESSION | CKF_RW_SESSION, nullptr, nullptr, &refused),
        CKR_TOKEN_WRITE_PROTECTED);
    const Session reader(slot, 0);
    EXPECT_OK(reader.login());
    const CK_OBJECT_HANDLE key = reader.find({{CKA_CLASS, CKO_PRIVATE_KEY}}).at(0);
    EXPECT_EQ(reader.sign(mechanism(CKM_EDDSA), key, {}).size(), 64U);
    return HasFailure() ? 2 : 0;
  };
  EXPECT_EQ(Child(as_reader).wait(), 0);
  for (const char* name : {"", "tokens", "tokens/0"}) chmod((home / name).c_str(), 0700);
}

TEST_F(Tokens, ABrokenHomeOrTokenIsNamedInTheLog) {
  for (int mistakes = 0; mistakes < 300; ++mistakes) p11().C_CloseSession(CK_INVALID_HANDLE);
  std::filesystem::create_directory(home / "tokens/5");
  write_file(home / "tokens/5/token.db", "not a token");
  EXPECT_EQ(slots(), (Slots{0, 6}));
  EXPECT_NE(home.log().find(home / "tokens/5/token.db"), std::string::npos);
  ASSERT_OK(p11().C_Finalize(nullptr));
  setenv("QHSM_HOME", (home / "log").c_str(), 1);
  EXPECT_EQ(p11().C_Initialize(nullptr), CKR_FUNCTION_FAILED);
  EXPECT_NE(home.log().find("cannot list " + home / "log"), std::string::npos);
}

TEST_F(Tokens, EachInterfaceReportsItsVersion) {
  CK_INTERFACE list[3];
  CK_ULONG count = 3;
  ASSERT_OK(p11().C_GetInterfaceList(list, &count));
  std::string versions;
  for (const CK_INTERFACE& interface : list) {
    CK_INFO info;
    ASSERT_OK(static_cast<CK_FUNCTION_LIST*>(interface.pFunctionList)->C_GetInfo(&info));
    CK_INTERFACE* found = nullptr;
    ASSERT_OK(p11().C_GetInterface(interface.pInterfaceName, &info.cryptokiVersion, &found, 0));
    EXPECT_EQ(found->pFunctionList, interface.pFunctionList);
    versions += fmt::format("{}.{} ", info.cryptokiVersion.major, info.cryptokiVersion.minor);
  }
  EXPECT_EQ(versions, "3.1 3.0 2.40 ");
}

TEST(Library, ExportsOnlyEntryPoints) {
  std::istringstream symbols(
      run_ok({"nm", "-Dj", "--defined-only", required_env("QHSM_TEST_MODULE")}));
  int count = 0;
  for (std::string name; symbols >> name; ++count) EXPECT_TRUE(name.starts_with("C_")) << name;
  EXPECT_EQ(count, 92);
}

}  // namespace
}  // namespace qhsm::test
