// Permissions, foreign and hostile files, migration and backups.
#include <grp.h>
#include <sys/stat.h>

#include <csignal>

#include "fixture.hpp"
#include "store/schema.hpp"

namespace qhsm::store::test {
namespace {

namespace fs = std::filesystem;

const Item kKey{"key", "sign", "key bytes"};
const Item kCertificate{"certificate", "der", "", false};

struct stat status_of(const std::string& path) {
  struct stat status{};
  EXPECT_EQ(::stat(path.c_str(), &status), 0) << path;
  return status;
}

std::ptrdiff_t files_in(const TempDir& dir) {
  return std::distance(fs::directory_iterator(dir.path()), {});
}

// Root becomes a stranger who is also in `group`. Anyone else can only stay who they are.
void become(uid_t id, gid_t group) {
  if (::geteuid() != 0) return;
  require(::setgroups(1, &group) == 0 && ::setgid(id) == 0 && ::setuid(id) == 0, CKR_CANCEL,
          "cannot change user");
}

gid_t some_group() { return ::geteuid() == 0 ? 61000 : ::getegid(); }

class Files : public StoreTest {
 protected:
  Files() {
    store.login(kUser);
    items = {{insert(store, kKey), kKey}, {insert(store, kCertificate), kCertificate}};
  }

  // The file is refused, and neither it nor its folder is changed.
  void expect_refused(CK_RV rv, std::string_view reason) {
    const std::string before = read_file(path);
    EXPECT_STORE_RV(rv, Store{path});
    const std::string message = message_of([&] { Store{path}; });
    EXPECT_NE(message.find(reason), std::string::npos) << message;
    EXPECT_EQ(read_file(path), before);
    EXPECT_EQ(files_in(dir), 1);
  }

  Items items;
};

TEST_F(Files, CreatingIsPrivateAndNeverOverwrites) {
  EXPECT_EQ(status_of(path).st_mode & 0777, 0600U);
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, Store::create(path, cheap_store()));
  EXPECT_EQ(items_at(path), items);
  EXPECT_EQ(files_in(dir), 1);
  write_file(dir / "new-journal", "left by an earlier file");
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, Store::create(dir / "new", cheap_store()));
  EXPECT_STORE_RV(CKR_DEVICE_REMOVED, Store{dir / "new"});
}

TEST_F(Files, OfManyWhoCreateAtOnceOneSucceeds) {
  std::vector<Child> children;
  children.reserve(6);
  for (int i = 0; i < 6; ++i) {
    children.emplace_back(
        [&] { return rv_of([&] { Store::create(dir / "new", cheap_store()); }); });
  }
  int succeeded = 0;
  for (Child& child : children) succeeded += child.wait() == 0 ? 1 : 0;
  EXPECT_EQ(succeeded, 1);
  EXPECT_EQ(files_in(dir), 2);
}

TEST_F(Files, AReaderWhoCannotWriteStillLogsIn) {
  EXPECT_FALSE(store.read_only());
  for (const auto& [folder_mode, file_mode] : {std::pair{0555, 0666}, {0777, 0444}}) {
    ::chmod(dir.path().c_str(), folder_mode);
    ::chmod(path.c_str(), file_mode);
    const std::string before = read_file(path);
    Child reader([&] {
      become(61001, 61001);
      Store same(path);
      EXPECT_TRUE(same.read_only() && store.read_only());
      EXPECT_STORE_RV(CKR_PIN_INCORRECT, same.login(kWrongUser));
      same.login(kUser);
      EXPECT_EQ(items_of(same), items);
      EXPECT_EQ(items_of(store), items);
      EXPECT_STORE_RV(CKR_TOKEN_WRITE_PROTECTED, insert(same, kKey));
      EXPECT_STORE_RV(CKR_TOKEN_WRITE_PROTECTED, store.rotate());
      return HasFailure() ? 1 : 0;
    });
    EXPECT_EQ(reader.wait(), 0);
    EXPECT_EQ(read_file(path), before);
  }
}

TEST_F(Files, OneMemberOfAGroupRecoversFromAnothersCrash) {
  store.share_with(some_group());
  EXPECT_EQ(status_of(path).st_mode & 0777, 0660U);
  ::chmod(dir.path().c_str(), 0777);
  Child crashing([&] {
    become(61001, some_group());
    ::umask(0077);
    store.write([](Transaction& tx) {
      // More than SQLite's cache holds, so the file itself is already changed.
      for (int i = 0; i < 100; ++i) insert(tx, {"big", std::string(50'000, 'x')});
      ::raise(SIGKILL);
    });
    return 0;
  });
  EXPECT_EQ(crashing.wait(), 128 + SIGKILL);
  const struct stat journal = status_of(path + "-journal");
  EXPECT_GT(journal.st_size, 0);
  EXPECT_EQ(journal.st_gid, some_group());
  EXPECT_EQ(journal.st_mode & 0777, 0660U);
  Child colleague([&] {
    become(61002, some_group());
    EXPECT_EQ(items_at(path), items);
    insert(store, kKey);
    store.write([](Transaction&) {});
    return HasFailure() ? 1 : 0;
  });
  EXPECT_EQ(colleague.wait(), 0);
  EXPECT_EQ(files_in(dir), 1);
  store.share_with({});
  EXPECT_EQ(status_of(path).st_mode & 0777, 0600U);
}

TEST_F(Files, AnOwnerOutsideTheGroupStillWrites) {
  store.share_with(some_group());
  ::chmod(dir.path().c_str(), 0777);
  ASSERT_EQ(::chown(path.c_str(), ::geteuid() == 0 ? 61001 : ::geteuid(), some_group()), 0);
  Child owner([&] {
    become(61001, 61001);
    return rv_of([&] { insert(store, kKey); });
  });
  EXPECT_EQ(owner.wait(), 0);
  EXPECT_EQ(items_of(store).size(), 3U);
}

TEST_F(Files, ANewerFormatIsRefusedUntouched) {
  run_sql(path, "PRAGMA user_version = 2; CREATE TABLE novelty(x)");
  expect_refused(CKR_TOKEN_NOT_RECOGNIZED, "use a newer qhsm");
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, insert(store, kKey));
  run_sql(path, "PRAGMA journal_mode = WAL");
  expect_refused(CKR_TOKEN_NOT_RECOGNIZED, "that this release can read");
}

TEST_F(Files, OtherFilesAreRefusedUntouched) {
  for (const std::string& content : {std::string(), std::string(5000, '\1')}) {
    write_file(path, content);
    expect_refused(CKR_TOKEN_NOT_RECOGNIZED, "not a qhsm token");
  }
  fs::remove(path);
  run_sql(path, "CREATE TABLE other(x)");
  expect_refused(CKR_TOKEN_NOT_RECOGNIZED, "not a qhsm token");
  ASSERT_EQ(::mkfifo((dir / "pipe").c_str(), 0600), 0);
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, Store{dir / "pipe"});
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, Store{dir.path()});
}

TEST_F(Files, TheFolderMayBeALinkButNotTheFile) {
  fs::create_directory_symlink(dir.path(), dir / "folder");
  const std::string other = dir / "folder/other.db";
  Store::create(other, cheap_store());
  EXPECT_EQ(items_at(other), Items{});

  const std::string before = read_file(other);
  fs::remove(path);
  fs::create_symlink(other, path);
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, Store{path});
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, store.share_with(some_group()));
  EXPECT_STORE_RV(CKR_TOKEN_NOT_RECOGNIZED, store.destroy());
  EXPECT_EQ(read_file(other), before);
  EXPECT_EQ(status_of(other).st_mode & 0777, 0600U);
}

TEST_F(Files, AnAlteredSchemaRunsNothing) {
  const std::string whole = read_file(path);
  for (const char* sql : {
           "CREATE TRIGGER t AFTER INSERT ON state BEGIN DELETE FROM records_odd; END",
           "DROP TABLE header; CREATE VIEW header AS WITH RECURSIVE forever(block) AS "
           "(SELECT 1 UNION ALL SELECT block FROM forever) SELECT max(block) AS block FROM forever",
           "ALTER TABLE state ADD COLUMN big AS (zeroblob(900000000))",
           "CREATE INDEX i ON records_odd(body)",
       }) {
    write_file(path, whole);
    run_sql(path, sql);
    expect_refused(CKR_DEVICE_ERROR, "tables have been altered");
    EXPECT_STORE_RV(CKR_DEVICE_ERROR, insert(store, kKey));
  }
}

TEST_F(Files, AJournalThatWeCannotHaveWrittenIsNotPlayed) {
  const std::string journal = path + "-journal";
  write_file(journal, std::string(600, 'x') + "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7");
  EXPECT_EQ(message_of([&] { Store{path}; }),
            fs::canonical(journal).string() + ": qhsm did not write this file; move it away");
  fs::remove(journal);
  ASSERT_EQ(::mkfifo(journal.c_str(), 0600), 0);
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, Store{path});
}

TEST_F(Files, AMigrationIsAllOrNothing) {
  const Migration add = [](Connection& to) { to.execute("CREATE TABLE added(x)"); };
  const Migration fill = [](Connection& to) { to.execute("INSERT INTO added VALUES (5)"); };
  const Migration broken = [](Connection&) { fail(CKR_DEVICE_MEMORY, "the disk is full"); };
  const std::string before = read_file(path);
  Connection connection(fs::canonical(path));
  EXPECT_STORE_RV(CKR_DEVICE_MEMORY, migrate(connection, std::vector{add, broken}));
  EXPECT_EQ(read_file(path), before);
  migrate(connection, std::vector{add});
  migrate(connection, std::vector{add, fill});
  migrate(connection, std::vector{add, fill});
  EXPECT_EQ(number_from(connection, "SELECT sum(x) FROM added"), 5U);
  EXPECT_EQ(number_from(connection, "PRAGMA user_version"), 3U);
}

class Backups : public Files {
 protected:
  Backups() { store.backup(backup); }

  const std::string backup = dir / "backup";
  const std::string restored = dir / "restored.db";
};

TEST_F(Backups, RestoreGivesTheSameToken) {
  EXPECT_EQ(status_of(backup).st_mode & 0777, 0600U);
  EXPECT_EQ(static_cast<Profile>(Store::backup_header(backup)), cheap_store().profile);
  for (const char* text : {"key=sign", "key bytes", "certificate", "vault's"}) {
    EXPECT_EQ(read_file(backup).find(text), std::string::npos) << text;
  }
  Store::restore(backup, restored, {Role::recovery, recovery_key.expose()}, some_group());
  EXPECT_EQ(status_of(restored).st_gid, some_group());
  EXPECT_EQ(items_at(restored, kSo), items);
  Store copy(restored);
  copy.login(kUser);
  EXPECT_EQ(static_cast<Profile>(copy.header()), cheap_store().profile);
  EXPECT_EQ(ids_named(copy, "key"), ids_named(store, "key"));
  EXPECT_EQ(text_of(copy.load_vault().expose()), "the vault's content");
  EXPECT_EQ(audit_actions(copy), (std::vector<std::string>{"create", "restore"}));
  EXPECT_GT(insert(copy, kKey), items.rbegin()->first);
  EXPECT_EQ(damage_in(copy.check()), "");
}

TEST_F(Backups, NothingIsOverwritten) {
  const std::string before = read_file(backup);
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.backup(backup));
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.backup(path));
  EXPECT_EQ(message_of([&] { Store::restore(backup, path, kUser); }), path + " already exists");
  EXPECT_EQ(read_file(backup), before);
  EXPECT_EQ(items_at(path), items);
  store.logout();
  EXPECT_STORE_RV(CKR_USER_NOT_LOGGED_IN, store.backup(restored));
  EXPECT_EQ(files_in(dir), 2);
}

TEST_F(Backups, ARefusalSaysWhyAndLeavesNothing) {
  const std::string whole = read_file(backup);
  const auto reason_for = [&](const std::string& content) {
    write_file(backup, content);
    const std::string message = message_of([&] { Store::restore(backup, restored, kUser); });
    return message.substr(std::min(message.find(backup) + backup.size(), message.size()));
  };
  EXPECT_STORE_RV(CKR_PIN_INCORRECT, Store::restore(backup, restored, kWrongUser));
  EXPECT_EQ(reason_for(read_file(path)), " is not a backup made by `qhsm token backup`");
  EXPECT_EQ(reason_for(std::string(whole).replace(19, 1, "\2")),
            " has format 2, and this release reads format 1; use a newer qhsm");
  EXPECT_EQ(reason_for(whole.substr(0, whole.size() - 1)), " is damaged: it ends early");
  EXPECT_EQ(reason_for(whole + "\n"), " is damaged: something follows its end");
  std::mt19937 random(2);
  for (int round = 0; round < (long_mode() ? 5000 : 150); ++round) {
    std::string damaged = whole;
    const std::size_t at = random() % whole.size();
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << random() % 8));
    if (round % 3 == 0) damaged = whole.substr(0, at);
    reason_for(damaged);
    ASSERT_EQ(files_in(dir), 2) << "byte " << at;
  }
}

}  // namespace
}  // namespace qhsm::store::test
