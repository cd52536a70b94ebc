#include <fcntl.h>

#include <atomic>
#include <thread>

#include "fixture.hpp"
#include "store/index.hpp"

namespace qhsm::store::test {
namespace {

using Ids = std::vector<RecordId>;

const Item kKey{"key", "sign", "key bytes"};
const Item kCertificate{"certificate", "der", "", false};
const Item kPublicWithSecret{"aes", "encrypt", "aes bytes", false};

class Records : public StoreTest {
 protected:
  Records() { store.login(kUser); }
};

TEST_F(Records, ReadBackAfterReopening) {
  const Items items = {{insert(store, kKey), kKey},
                       {insert(store, kCertificate), kCertificate},
                       {insert(store, kPublicWithSecret), kPublicWithSecret}};
  EXPECT_EQ(items_of(store), items);
  EXPECT_EQ(items_at(path, kSo), items);
  EXPECT_EQ(damage_in(store.check()), "");
  EXPECT_EQ(store.check().intact_records, 3U);
}

TEST_F(Records, EmptyAndLargestContentsFit) {
  const Bytes largest(kMaxRecordSize, 7);
  store.write([&](Transaction& tx) {
    for (const bool is_private : {true, false}) {
      EXPECT_TRUE(tx.read(tx.insert({is_private}))->attributes.empty());
      EXPECT_EQ(tx.read(tx.insert({is_private, largest}))->attributes.size(), kMaxRecordSize);
    }
    EXPECT_STORE_RV(CKR_DEVICE_MEMORY, tx.insert({true, largest, bytes_of("x")}));
  });
}

TEST_F(Records, OnlyPublicAttributesShowBeforeLogin) {
  const RecordId key = insert(store, kKey);
  const RecordId aes = insert(store, kPublicWithSecret);
  EXPECT_TRUE(store.read(aes)->authenticated);
  store.logout();
  EXPECT_EQ(store.find({}).ids(), Ids{aes});
  EXPECT_EQ(ids_named(store, "key"), Ids{});
  EXPECT_FALSE(store.read(key));
  EXPECT_FALSE(store.revision(key));
  const Record record = store.read(aes).value();
  EXPECT_EQ(item_of(record), (Item{"aes", "encrypt", "", false}));
  EXPECT_TRUE(record.has_secret && record.written_with_login && !record.authenticated);
}

TEST_F(Records, WithoutLoginOnlyUnvouchedRecordsChange) {
  const Ids protected_ids = {insert(store, kKey), insert(store, kCertificate)};
  store.logout();
  for (const RecordId id : protected_ids) {
    EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, erase(store, id));
    EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, update(store, id, kCertificate));
  }
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, insert(store, kKey));
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, insert(store, kPublicWithSecret));
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, store.load_vault());
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, store.rotate());
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, store.set_label("other"));
  const RecordId id = insert(store, kCertificate);
  update(store, id, {"renamed", "der", "", false});
  erase(store, insert(store, kCertificate));

  store.login(kUser);
  store.rotate();
  EXPECT_EQ(items_of(store).size(), 3U);
  EXPECT_FALSE(store.read(id)->authenticated);
  store.write([&](Transaction& tx) { tx.update(id, {.is_private = false, .vouch = false}); });
  EXPECT_FALSE(store.read(id)->authenticated);
  update(store, id, kCertificate);
  EXPECT_TRUE(store.read(id)->authenticated);
}

TEST_F(Records, IdsAreNeverReusedAndRevisionsFollowTheContent) {
  const RecordId first = insert(store, kKey);
  erase(store, first);
  EXPECT_STORE_RV(CKR_OBJECT_HANDLE_INVALID, erase(store, first));
  EXPECT_STORE_RV(CKR_OBJECT_HANDLE_INVALID, erase(store, 1));
  run_sql(path, "UPDATE state SET next_id = 2");
  const RecordId second = insert(store, kKey);
  EXPECT_GT(second, first);
  const auto revision = store.revision(second);
  store.rotate();
  EXPECT_EQ(store.read(second)->revision, revision);
  update(store, second, kKey);
  EXPECT_NE(store.revision(second), revision);
}

TEST_F(Records, AMatchIsCertainOnlyIfALoginWroteItAndALoginLooks) {
  const auto certainties = [&] {
    std::vector<bool> all;
    for (const Match& match : store.find(terms({"all"})).matches) all.push_back(match.is_certain);
    return all;
  };
  insert(store, kKey);
  insert(store, kCertificate);
  for (int login = 0; login < 2; ++login) {
    EXPECT_EQ(certainties(), (std::vector{true, true}));
    store.logout();
    EXPECT_EQ(certainties(), std::vector{false});
    store.login(kUser);
  }
  store.logout();
  insert(store, kCertificate);
  store.login(kUser);
  EXPECT_EQ(certainties(), (std::vector{true, true, false}));
}

TEST_F(Records, AReaderInATightLoopSeesEachCommitThatHasReturned) {
  std::atomic<Stamp> committed = store.change_stamp();
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Stamp known = committed;
      ASSERT_GE(store.change_stamp(), known);
    }
  });
  for (int i = 0; i < 50; ++i) {
    insert(store, kCertificate);
    committed = store.change_stamp();
  }
  EXPECT_EQ(committed, store.refresh().stamp);
}

TEST_F(Records, ATransactionSeesItsChangesAndAnExceptionUndoesThem) {
  const RecordId kept = insert(store, kKey);
  const Stamp before = store.refresh().stamp;
  EXPECT_STORE_RV(CKR_CANCEL, store.write([&](Transaction& tx) {
    const RecordId added = insert(tx, kCertificate);
    tx.erase(kept);
    tx.audit({.action = "never"});
    EXPECT_EQ(tx.find(terms({"all"})).ids(), Ids{added});
    EXPECT_EQ(item_of(tx.read(added).value()), kCertificate);
    EXPECT_FALSE(store.read(kept));
    EXPECT_STORE_RV(CKR_GENERAL_ERROR, store.save_vault({}));
    fail(CKR_CANCEL, "changed my mind");
  }));
  store.write([](Transaction&) {});
  EXPECT_EQ(store.change_stamp(), before);
  EXPECT_EQ(items_of(store), (Items{{kept, kKey}}));
  EXPECT_EQ(audit_actions(store), std::vector<std::string>{"create"});
}

TEST_F(Records, TwoOpenersAgreeWithAModel) {
  Store other(path);
  other.login(kSo);
  Store visitor(path);
  std::mt19937 random(1);
  Items model;
  for (int step = 0; step < 150; ++step) {
    Store& writer = random() % 2 != 0 ? store : other;
    const Item item{std::to_string(random() % 5), std::to_string(step), "", random() % 2 != 0};
    const auto chosen =
        std::next(model.begin(), model.empty() ? 0 : static_cast<int>(random() % model.size()));
    const auto choice = model.empty() ? 9 : random() % 10;
    if (choice == 0) {
      writer.rotate();
    } else if (choice < 3) {
      erase(writer, chosen->first);
      model.erase(chosen);
    } else if (choice < 6) {
      update(writer, chosen->first, chosen->second = item);
    } else {
      model[insert(writer, item)] = item;
    }
    Ids named;
    Ids public_ids;
    for (const auto& [id, present] : model) {
      if (present.name == item.name) named.push_back(id);
      if (!present.is_private) public_ids.push_back(id);
    }
    Store& reader = random() % 2 != 0 ? store : other;
    ASSERT_EQ(ids_named(reader, item.name), named);
    ASSERT_EQ(items_of(reader), model);
    ASSERT_EQ(visitor.find(terms({"all"})).ids(), public_ids);
  }
}

// Counts work and not time: a second Store would have to read every page to start afresh.
TEST_F(Records, CatchingUpReadsOnlyWhatChanged) {
  const auto read_calls = [] {
    const std::string io = read_file("/proc/self/io");
    return std::stoul(io.substr(io.find("syscr:") + 6));
  };
  Store other(path);
  other.login(kUser);
  EXPECT_EQ(ids_named(other, "key").size(), 0U);
  // More changes than the file keeps a list of.
  store.write([](Transaction& tx) {
    for (int i = 0; i < 17000; ++i) insert(tx, {std::to_string(i), "x", "y"});
  });
  EXPECT_EQ(ids_named(other, "16999").size(), 1U);
  const RecordId id = insert(store, kKey);
  const auto before = read_calls();
  EXPECT_EQ(ids_named(other, "key"), Ids{id});
  EXPECT_LT(read_calls() - before, 40U);
}

TEST_F(Records, TheStampChangesWithEachCommitAndWhenTheFileGoes) {
  Store other(path);
  other.login(kUser);
  const Stamp first = other.refresh().stamp;
  EXPECT_EQ(other.change_stamp(), first);
  insert(store, kKey);
  EXPECT_EQ(store.change_stamp(), store.refresh().stamp);
  EXPECT_NE(other.change_stamp(), first);
  const Stamp second = other.refresh().stamp;
  store.destroy();
  EXPECT_NE(other.change_stamp(), second);
  EXPECT_STORE_RV(CKR_DEVICE_REMOVED, other.find({}));
  EXPECT_STORE_RV(CKR_DEVICE_REMOVED, store.header());
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));

  Store::create(path, cheap_store());
  EXPECT_FALSE(other.refresh().role);
  const Stamp third = other.refresh().stamp;
  std::filesystem::remove(path);
  ::usleep(120'000);
  EXPECT_NE(other.change_stamp(), third);
}

TEST_F(Records, AForkedChildCarriesOn) {
  insert(store, kKey);
  Child child(
      [&] { return insert(store, kCertificate) != 0 && items_of(store).size() > 1 ? 0 : 1; });
  insert(store, kPublicWithSecret);
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(items_of(store).size(), 3U);
}

TEST_F(Records, AChildThatReusedEveryDescriptorKeepsThem) {
  Child child([&] {
    const int null = ::open("/dev/null", O_RDONLY);
    std::vector<int> taken;
    for (int fd = 3; fd < 64; ++fd) {
      std::error_code closed;
      if (std::filesystem::equivalent("/proc/self/fd/" + std::to_string(fd), path, closed)) {
        taken.push_back(::dup2(null, fd));
      }
    }
    insert(store, kKey);
    for (const int fd : taken) {
      if (std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)) != "/dev/null") {
        return 1;
      }
    }
    return taken.empty() ? 2 : 0;
  });
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(items_of(store).size(), 1U);
}

TEST(Index, IdsChosenToCollideAreSpreadOut) {
  constexpr std::size_t kCount = 5000;
  for (const RecordId step : {1, 256}) {
    Index::Entries entries(kCount);
    const RecordId stride = step * entries.bucket_count();
    for (RecordId i = 1; i <= kCount; ++i) entries.emplace(i * stride, Entry{});
    for (std::size_t bucket = 0; bucket < entries.bucket_count(); ++bucket) {
      ASSERT_LT(entries.bucket_size(bucket), 30);
    }
  }
}

TEST_F(Records, TheVaultIsNoRecord) {
  EXPECT_EQ(text_of(store.load_vault().expose()), "the vault's content");
  store.save_vault(bytes_of("more"));
  store.rotate();
  EXPECT_EQ(text_of(store.load_vault().expose()), "more");
  EXPECT_EQ(store.find({}).ids(), Ids{});
  EXPECT_FALSE(store.read(1));
}

using AuditLog = Records;

TEST_F(AuditLog, RecordsAdministration) {
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, store.login(kWrongUser));
  store.login(kUser);
  store.set_label("new");
  store.set_settings(store.header().settings);
  store.change_pin(kUser, kUser.pin);
  store.rotate();
  store.backup(dir / "backup");
  store.write([](Transaction& tx) { tx.audit({"node 2", "sign", std::string(5000, '\n'), 42}); });
  EXPECT_EQ(audit_actions(store),
            (std::vector<std::string>{"create", "wrong-pin", "rename", "settings", "change-pin",
                                      "rotate", "backup", "sign"}));
  std::vector<AuditEntry> shown;
  const AuditVerdict verdict =
      store.read_audit_log(7, [&](const AuditEntry& entry) { shown.push_back(entry); });
  ASSERT_EQ(shown.size(), 2U);
  EXPECT_TRUE(shown[0].actor.starts_with("user (uid "));
  EXPECT_EQ(shown[1].actor, "node 2");
  EXPECT_EQ(shown[1].time_ms, 42U);
  EXPECT_EQ(shown[1].detail, std::string(1024, '\n'));
  EXPECT_EQ(verdict.last, shown[1].link);
  EXPECT_EQ(verdict.first, 1U);
  store.logout();
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, audit_actions(store));
}

TEST_F(AuditLog, StaysWithinItsLimitAndStillVerifies) {
  store.set_settings({.audit_limit_mib = 1});
  const auto empty_size = std::filesystem::file_size(path);
  for (int batch = 0; batch < 40; ++batch) {
    store.write([](Transaction& tx) {
      for (int i = 0; i < 500; ++i) tx.audit({"client", "sign", std::string(150, 'k')});
    });
  }
  EXPECT_LT(std::filesystem::file_size(path) - empty_size, 1'250'000U);
  std::uint64_t count = 0;
  const AuditVerdict verdict = store.read_audit_log(0, [&](const AuditEntry&) { ++count; });
  EXPECT_TRUE(verdict.problems.empty());
  EXPECT_EQ(verdict.last.number, 20002U);
  EXPECT_EQ(verdict.first + count, 20003U);
  EXPECT_GT(count, 5000U);
}

TEST_F(AuditLog, AMissingPartIsReportedAndHidesNoRecord) {
  const RecordId key = insert(store, kKey);
  store.write([](Transaction& tx) {
    for (int i = 0; i < 12; ++i) tx.audit({"client", "sign", std::string(1000, 'k')});
  });
  const std::string whole = read_file(path);
  for (const RecordId id : {RecordId{2}, key + 1, key + 3}) {
    write_file(path, whole);
    run_sql(path, "DELETE FROM records_odd WHERE id = " + std::to_string(id));
    Store tampered(path);
    tampered.login(kUser);
    tampered.set_label("events still go in");
    const AuditVerdict verdict = tampered.read_audit_log(0, [](const AuditEntry&) {});
    ASSERT_FALSE(verdict.problems.empty());
    EXPECT_EQ(verdict.problems[0], "part " + std::to_string(id) + " of the audit log is missing");
    EXPECT_EQ(verdict.problems.size(), id == 2 ? 1U : 2U);
    EXPECT_EQ(items_of(tampered), (Items{{key, kKey}}));
  }
}

}  // namespace
}  // namespace qhsm::store::test
