#include <algorithm>

#include "fixture.hpp"

namespace qhsm::store::test {
namespace {

const Item kKey{"key", "sign", "key bytes"};
const Credential kNewUser{Role::user, bytes_of("another pin")};

using Logins = StoreTest;

TEST_F(Logins, TheHeaderIsReadableBeforeLogin) {
  const Header header = store.header();
  EXPECT_EQ(static_cast<const Profile&>(header), cheap_store().profile);
  EXPECT_TRUE(header.has_user && header.has_recovery);
  EXPECT_EQ(header.generation, 1U);
  EXPECT_NEAR(header.key_made_at, std::time(nullptr), 600);
  EXPECT_FALSE(store.refresh().role);
}

TEST_F(Logins, AnOrdinaryLoginWritesNothing) {
  const std::string before = read_file(path);
  store.login(kUser);
  store.verify_pin(kSo);
  EXPECT_EQ(store.refresh().role, Role::user);
  EXPECT_EQ(read_file(path), before);
}

TEST_F(Logins, WrongPinsLockTheUserAndTheSoResetsIt) {
  store.login(kUser);
  const RecordId id = insert(store, kKey);
  store.set_settings({.pin_try_limit = 3, .pin_cost = {1, 1}});
  Store other(path);
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, other.login(kWrongUser));
  EXPECT_EQ(store.header().wrong_tries, 1U);
  store.verify_pin(kUser);
  EXPECT_EQ(store.header().wrong_tries, 0U);
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, other.login(kWrongUser));
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.verify_pin(kWrongUser));
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, other.change_pin(kWrongUser, kNewUser.pin));
  EXPECT_TRUE(other.header().user_locked());
  EXPECT_STORE_RV(CKR_PIN_LOCKED, other.login(kUser));
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, store.set_pin(Role::user, kNewUser.pin, nullptr));

  for (int i = 0; i < 5; ++i) EXPECT_STORE_RV(CKR_PIN_INCORRECT, other.login({Role::so, {}}));
  other.login(kSo);
  other.set_pin(Role::user, kNewUser.pin, nullptr);
  EXPECT_EQ(items_at(path, kNewUser), (Items{{id, kKey}}));
}

TEST_F(Logins, APinChangeEndsOnlyThatRolesOtherLogins) {
  Store same_role(path);
  Store other_role(path);
  store.login(kUser);
  same_role.login(kUser);
  other_role.login(kSo);
  const Items items = {{insert(store, kKey), kKey}};
  store.change_pin(kUser, kNewUser.pin);
  EXPECT_FALSE(same_role.refresh().role);
  EXPECT_EQ(items_of(same_role), Items{});
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, same_role.login(kUser));
  other_role.set_pin(Role::so, bytes_of("new so"), nullptr);
  store.rotate();
  EXPECT_EQ(store.header().generation, 4U);
  EXPECT_EQ(items_of(store), items);
  EXPECT_EQ(items_of(other_role), items);

  same_role.change_pin(kNewUser, kUser.pin);
  EXPECT_FALSE(same_role.refresh().role);
  EXPECT_EQ(items_at(path), items);
}

TEST_F(Logins, TheRecoveryKeyIsTakenAsPeopleTypeIt) {
  const std::string key(text_of(recovery_key.expose()));
  EXPECT_EQ(key.size(), 71U);
  std::string shouted = "\xef\xbb\xbf " + key + "\r\n\r\n";
  std::ranges::transform(shouted, shouted.begin(),
                         [](unsigned char c) { return c == '-' ? ' ' : std::toupper(c); });
  store.login({Role::recovery, bytes_of(shouted)});
  for (const std::string& wrong : {key.substr(2), key + "00", std::string(64, '0'), key + "x"}) {
    EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.verify_pin({Role::recovery, bytes_of(wrong)}));
  }
  store.set_pin(Role::so, bytes_of("new so"), nullptr);
  store.verify_pin({Role::so, bytes_of("new so")});
  const SecretBytes next = store.replace_recovery_key();
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.verify_pin({Role::recovery, bytes_of(key)}));
  store.verify_pin({Role::recovery, next.expose()});
}

TEST_F(Logins, ReinitialisingKeepsOnlyTheBackend) {
  Store other(path);
  other.login(kSo);
  const RecordId id = insert(other, kKey);
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.reinitialise({Role::so, kUser.pin}, "fresh"));
  store.reinitialise(kSo, "fresh");
  EXPECT_FALSE(other.refresh().role);
  Profile expected = cheap_store().profile;
  expected.label = "fresh";
  EXPECT_EQ(static_cast<Profile>(other.header()), expected);
  EXPECT_STORE_RV(CKR_USER_PIN_NOT_INITIALIZED, store.login(kUser));
  store.login(kSo);
  store.set_pin(Role::user, kUser.pin, nullptr);
  EXPECT_EQ(items_at(path), Items{});
  EXPECT_EQ(text_of(store.load_vault().expose()), "the vault's content");
  EXPECT_GT(insert(store, kKey), id);
}

TEST_F(Logins, ALoginRotatesAnOldKeyUnlessTheStoreIsBusy) {
  store.login(kUser);
  store.set_settings({.rotation_seconds = 1});
  ::usleep(1'050'000);
  Store other(path);
  store.write([&](Transaction&) { other.login(kUser); });
  EXPECT_EQ(other.header().generation, 1U);
  other.login(kUser);
  EXPECT_EQ(store.header().generation, 2U);
}

TEST_F(Logins, SettingsOutsideTheirLimitsChangeNothing) {
  store.login(kUser);
  for (const Settings& bad : {Settings{.pin_cost = {0, 1}}, Settings{.pin_cost = {4096, 1}},
                              Settings{.pin_cost = {1, 33}}, Settings{.audit_limit_mib = 0}}) {
    EXPECT_STORE_RV(CKR_ARGUMENTS_BAD, store.set_settings(bad));
  }
  EXPECT_STORE_RV(CKR_ARGUMENTS_BAD, store.set_label(std::string(256, 'x')));
  EXPECT_EQ(static_cast<Profile>(store.header()), cheap_store().profile);
  const std::string awkward("'); DROP TABLE state; --\0\xff", 26);
  store.set_label(awkward);
  EXPECT_EQ(Store(path).header().label, awkward);
}

// A device that keeps its secrets to itself; the blob is only their number.
class Device : public UnlockGuard {
 public:
  Bytes seal(ByteView auth, ByteView secret) override {
    require(works, CKR_DEVICE_ERROR, "broken");
    held.emplace_back(text_of(auth), text_of(secret));
    return {static_cast<std::uint8_t>(held.size() - 1)};
  }
  SecretBytes unseal(ByteView auth, ByteView blob) override {
    require(works, CKR_DEVICE_ERROR, "broken");
    require(held.at(blob[0]).first == text_of(auth), CKR_PIN_INCORRECT, "wrong");
    return SecretBytes(bytes_of(held[blob[0]].second));
  }

  bool works = true;
  std::vector<std::pair<std::string, std::string>> held;
};

struct HasDevice {
  NewStore guarded_store() {
    NewStore wanted = cheap_store();
    wanted.guard = &device;
    return wanted;
  }
  Device device;
};

class Guarded : protected HasDevice, public StoreTest {
 protected:
  Guarded() : StoreTest(guarded_store()) {}
};

TEST_F(Guarded, OnlyTheDeviceJudgesPins) {
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.login(kUser));
  device.works = false;
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.login({Role::user, kWrongUser.pin, &device}));
  EXPECT_EQ(store.header().wrong_tries, 0U);
  device.works = true;
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.login({Role::user, kWrongUser.pin, &device}));
  EXPECT_EQ(store.header().wrong_tries, 1U);
  store.login({Role::so, kSo.pin, &device});
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.set_pin(Role::user, kUser.pin, nullptr));

  const std::string file = read_file(path);
  for (auto& [auth, secret] : device.held) {
    EXPECT_EQ(file.find(auth), std::string::npos);
    EXPECT_EQ(file.find(secret), std::string::npos);
    secret[0] ^= 1;
  }
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.login({Role::user, kUser.pin, &device}));
}

TEST_F(Guarded, TheRecoveryKeyResealsBothPinsWithoutThem) {
  Store running(path);
  running.login({Role::user, kUser.pin, &device});
  running.change_pin({Role::user, kUser.pin, &device}, kNewUser.pin);
  const Items items = {{insert(running, kKey), kKey}};
  device.works = false;
  store.login({Role::recovery, recovery_key.expose(), &device});
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.reseal(bytes_of("never"), device));
  EXPECT_EQ(store.header().backend_settings, cheap_store().profile.backend_settings);

  Device successor;
  store.reseal(bytes_of("new"), successor);
  EXPECT_EQ(text_of(running.header().backend_settings), "new");
  EXPECT_EQ(items_of(running), items);
  EXPECT_EQ(items_at(path, {Role::user, kNewUser.pin, &successor}), items);
  EXPECT_EQ(items_at(path, {Role::so, kSo.pin, &successor}), items);
}

}  // namespace
}  // namespace qhsm::store::test
