// Someone who can write the file, or a failing disk, changes it.
#include "fixture.hpp"
#include "store/header_block.hpp"
#include "store/row_codec.hpp"

namespace qhsm::store::test {
namespace {

using Ids = std::vector<RecordId>;

constexpr std::size_t kPage = 4096;

class Tampering : public StoreTest {
 protected:
  Tampering() { store.login(kUser); }

  void fill(int count, std::size_t secret_size) {
    store.write([&](Transaction& tx) {
      for (int i = 0; i < count; ++i) {
        const Item item{"key" + std::to_string(i), "sensitive",
                        std::string(i % 3 == 2 ? 0 : secret_size, 'k'), i % 3 == 0};
        items[insert(tx, item)] = item;
      }
    });
  }

  // Keeps the file as it is now, for SQL to name as `old`.
  void remember() { write_file(dir / "old", read_file(path)); }
  void tamper(const std::string& sql) {
    run_sql(path, "ATTACH '" + dir / "old" + "' AS old; " + sql);
  }

  // Fails the test if any record reads wrongly or is silently missing. Returns those that read.
  Items survivors(Store& opened, bool logged_in = true) {
    Items intact;
    const Found all = opened.find({});
    for (const RecordId id : all.ids()) EXPECT_TRUE(items.contains(id)) << id;
    for (auto [id, item] : items) {
      std::optional<Record> record;
      if (rv_of([&] { record = opened.read(id); }) != CKR_OK) {
        const Found found = opened.find(terms({item.name}));
        EXPECT_TRUE(found.ids() == Ids{id} || !found.damaged.empty()) << id;
        continue;
      }
      if (!logged_in && !record) continue;
      if (!logged_in) item.secret.clear();
      EXPECT_TRUE(record && item_of(*record) == item && record->authenticated == logged_in) << id;
      EXPECT_EQ(ids_named(opened, item.name), Ids{id});
      intact[id] = item;
    }
    return intact;
  }

  // Exactly `lost` cannot be read, by a process that was running or by a new one, and are named.
  void expect_lost(const Ids& lost, const std::string& report) {
    Items rest = items;
    for (const RecordId id : lost) rest.erase(id);
    Store fresh(path);
    fresh.login(kUser);
    for (Store* opened : {&store, &fresh}) {
      EXPECT_EQ(survivors(*opened), rest);
      EXPECT_EQ(damage_in(opened->check()), report);
      EXPECT_STORE_RV(CKR_DEVICE_ERROR, opened->rotate());
      EXPECT_STORE_RV(CKR_DEVICE_ERROR, opened->backup(dir / "backup"));
    }
    const Item added{"added", "x", "y"};
    rest[insert(fresh, added)] = added;

    const std::string damaged = read_file(path);
    EXPECT_EQ(damage_in(fresh.salvage(dir / "kept")), report);
    EXPECT_EQ(read_file(dir / "kept").substr(100), damaged.substr(100));
    EXPECT_EQ(items_of(store), rest);
    EXPECT_EQ(damage_in(store.check()), "");
    EXPECT_EQ(audit_actions(store).back(), "salvage");
    store.rotate();
  }

  // Returns how many records a new process can still read, or nothing if it cannot log in.
  std::optional<std::size_t> try_damaged(const std::string& content, bool salvaging) {
    const std::string copy = dir / "copy.db";
    write_file(copy, content);
    std::optional<Store> opened;
    Items intact;
    const CK_RV rv = rv_of([&] {
      survivors(opened.emplace(copy), false);
      opened->login(kUser);
      EXPECT_EQ(static_cast<Profile>(opened->header()), cheap_store().profile);
      intact = survivors(*opened);
    });
    EXPECT_NE(rv, CKR_PIN_INCORRECT);
    if (rv != CKR_OK) return std::nullopt;
    if (intact == items) return intact.size();
    EXPECT_NE(damage_in(opened->check()), "");
    if (salvaging && rv_of([&] { opened->salvage(dir / "kept"); }) == CKR_OK) {
      std::filesystem::remove(dir / "kept");
      const Items saved = items_of(*opened);
      for (const auto& [id, item] : saved) EXPECT_EQ(item, items.at(id));
      for (const auto& [id, item] : intact) EXPECT_TRUE(saved.contains(id));
      EXPECT_EQ(damage_in(opened->check()), "");
      return saved.size();
    }
    return intact.size();
  }

  Items items;
};

TEST_F(Tampering, ALoginDoesNotTrustWhatWasReadWithoutOne) {
  const RecordId id = insert(store, {"key", "extractable", "k", false});
  remember();
  update(store, id, {"key", "unextractable", "k", false});
  store.logout();
  const std::string number = std::to_string(id);
  tamper("REPLACE INTO records_odd SELECT * FROM old.records_odd WHERE id = " + number +
         "; UPDATE state SET sequence = sequence + 1; INSERT INTO changes SELECT sequence, " +
         number + " FROM state");
  ASSERT_EQ(store.find({}).ids(), Ids{id});
  store.login(kUser);
  EXPECT_EQ(store.find({}).damaged, Ids{id});
}

TEST_F(Tampering, BitFlips) {
  fill(9, 900);
  const std::string whole = read_file(path);
  // Most of a small file is unused. These are the bytes that are in use, and their neighbours.
  std::vector<std::size_t> live;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (whole.find_first_not_of('\0', at - std::min<std::size_t>(at, 4)) < at + 8) {
      live.push_back(at);
    }
  }
  std::mt19937 random(5);
  const int flips = long_mode() ? 10'000 : 1000;
  std::map<std::string, int> outcomes;
  for (int flip = 0; flip < flips && !HasFailure(); ++flip) {
    // One in four is aimed at the start of a page, where SQLite keeps its structure.
    const std::size_t at = flip % 4 == 0 ? random() % (whole.size() / kPage) * kPage + random() % 32
                                         : live[random() % live.size()];
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << random() % 8));
    SCOPED_TRACE(at);
    const auto left = try_damaged(damaged, flip % 8 == 0 || long_mode());
    const std::size_t lost = items.size() - left.value_or(0);
    ++outcomes[!left ? "refused" : lost == 0 ? "harmless" : lost == 1 ? "one" : "several"];
  }
  for (const auto& [outcome, count] : outcomes) RecordProperty(outcome, count);
  EXPECT_GT(outcomes["one"], flips / 5);
  EXPECT_LT(outcomes["refused"] + outcomes["several"], flips / 8);
}

TEST_F(Tampering, ALostPageCostsOnlyItsRecords) {
  fill(120, 300);
  const std::string whole = read_file(path);
  std::size_t fatal = 0;
  for (std::size_t at = kPage; at < whole.size(); at += kPage) {
    SCOPED_TRACE(at / kPage);
    const auto left = try_damaged(std::string(whole).replace(at, kPage, kPage, '\0'), true);
    if (left.value_or(0) < items.size() - 15) ++fatal;
  }
  EXPECT_EQ(fatal, 1U) << "only the root of the table may take everything with it";
}

TEST_F(Tampering, PagesThatPointInACircleHangNothing) {
  fill(120, 300);
  const auto root = std::stoi(
      value_of_sql(path, "SELECT rootpage FROM sqlite_master WHERE name = 'records_odd'"));
  // The last byte of the number of the root's rightmost child.
  std::string damaged = read_file(path);
  damaged[(root - 1) * kPage + 11] = static_cast<char>(root);
  const std::size_t left = try_damaged(damaged, true).value();
  EXPECT_GT(left, 100U);
  EXPECT_LT(left, 120U);
}

TEST_F(Tampering, ADeletedRow) {
  fill(200, 10);
  tamper("DELETE FROM records_odd WHERE id IN (3, 5)");
  EXPECT_EQ(store.find(terms({"key0"})).damaged, (Ids{3, 5}));
  expect_lost({3, 5}, "record 3 is missing\nrecord 5 is missing\n");
}

TEST_F(Tampering, SwappedRows) {
  fill(9, 10);
  remember();
  tamper(
      "REPLACE INTO records_odd SELECT 9 - id, entry, body FROM old.records_odd "
      "WHERE id IN (3, 6)");
  expect_lost({3, 6}, "record 3 is damaged\nrecord 6 is damaged\n");
}

TEST_F(Tampering, SwappedBodies) {
  fill(9, 10);
  remember();
  tamper(
      "UPDATE records_odd AS r SET body = (SELECT body FROM old.records_odd WHERE id = 9 - r.id) "
      "WHERE id IN (3, 6)");
  expect_lost({3, 6}, "record 3 is damaged\nrecord 6 is damaged\n");
}

TEST_F(Tampering, OlderRowsWithALooserPolicy) {
  fill(200, 10);
  for (const RecordId id : {3, 4, 6}) update(store, id, {"key", "extractable", "k", id != 4});
  remember();
  for (const RecordId id : {3, 4, 6}) update(store, id, items[id]);
  tamper(
      "REPLACE INTO records_odd SELECT * FROM old.records_odd WHERE id IN (3, 4);"
      "UPDATE records_odd SET body = (SELECT body FROM old.records_odd WHERE id = 6) WHERE id = 6");
  expect_lost({3, 4, 6},
              "record 3 has been replaced by an older or forged version\n"
              "record 4 has been replaced by an older or forged version\nrecord 6 is damaged\n");
}

TEST_F(Tampering, ADestroyedRowPutBack) {
  fill(9, 10);
  remember();
  erase(store, 3);
  items.erase(3);
  tamper("INSERT INTO records_odd SELECT * FROM old.records_odd WHERE id = 3");
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, store.read(3));
  expect_lost({}, "record 3 was deleted and has been put back\n");
}

TEST_F(Tampering, ARowFromAnotherTokenWithTheSamePins) {
  fill(9, 10);
  Store::create(dir / "old", cheap_store());
  Store other(dir / "old");
  other.login(kUser);
  insert(other, {"planted", "x", "y"});
  tamper("REPLACE INTO records_odd SELECT * FROM old.records_odd WHERE id = 3");
  expect_lost({3}, "record 3 is damaged\n");
}

TEST_F(Tampering, AnUnvouchedRowInPlaceOfATrustedOne) {
  remember();
  Store forger(dir / "old");
  ASSERT_EQ(insert(forger, {"key0", "forged", "", false}), 3U);
  fill(9, 10);
  tamper("REPLACE INTO records_odd SELECT * FROM old.records_odd WHERE id = 3");
  expect_lost({3}, "record 3 has been replaced by an older or forged version\n");
}

TEST_F(Tampering, APlantedRowCannotUseUpTheIds) {
  const HeaderBlock header =
      decode_header(bytes_of(value_of_sql(path, "SELECT block FROM header"))).value();
  const Row row =
      RowCodec(header.id, nullptr).encode({kIdLimit - 1, Kind::unvouched}, bytes_of("a=b"), {});
  tamper("INSERT INTO records_odd VALUES (" + std::to_string(kIdLimit - 1) + ", x'" +
         to_hex(row.entry) + "', x'" + to_hex(row.body) + "')");
  EXPECT_FALSE(store.read(kIdLimit - 1)->authenticated);
  EXPECT_EQ(insert(store, {"key"}), 3U);
  store.backup(dir / "backup");
  Store::restore(dir / "backup", dir / "restored", kUser);
  EXPECT_EQ(items_at(dir / "restored"), items_of(store));
}

TEST_F(Tampering, TwoChangesInOneBucketPutOnlyThatBucketInDoubt) {
  fill(200, 10);
  update(store, 3, {"key", "extractable", "k"});
  remember();
  update(store, 3, items[3]);
  tamper(
      "REPLACE INTO records_odd SELECT * FROM old.records_odd WHERE id = 3;"
      "DELETE FROM records_odd WHERE id = 67");
  EXPECT_EQ(survivors(store).size(), 196U);
  EXPECT_EQ(store.find({}).damaged, (Ids{kUnknownRecord, 3, 131, 195}));
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, insert(store, {"added"}));
  EXPECT_NE(damage_in(store.salvage(dir / "kept")).find("record 3 is intact, but cannot be shown"),
            std::string::npos);
  EXPECT_EQ(items_of(store).size(), 199U);
}

TEST_F(Tampering, AnOlderOrMissingManifestVouchesForNothing) {
  fill(3, 10);
  remember();
  store.set_label("renamed");
  const std::string whole = read_file(path);
  for (const char* sql : {"DELETE FROM state", "UPDATE state SET manifest = x'00', spare = x'00'",
                          "DELETE FROM state; INSERT INTO state SELECT * FROM old.state",
                          "UPDATE header SET block = (SELECT block FROM old.header)"}) {
    SCOPED_TRACE(sql);
    write_file(path, whole);
    tamper(sql);
    Store fresh(path);
    fresh.login(kUser);
    EXPECT_EQ(survivors(fresh), Items{});
    EXPECT_STORE_RV(CKR_DEVICE_ERROR, fresh.load_vault());
    fresh.salvage(dir / "kept");
    std::filesystem::remove(dir / "kept");
    EXPECT_EQ(items_of(fresh), items);
    EXPECT_EQ(audit_actions(fresh), (std::vector<std::string>{"create", "rename", "salvage"}));
  }
}

TEST_F(Tampering, AnOldHeaderAndItsPinOpenNothingNew) {
  fill(3, 10);
  remember();
  store.change_pin(kUser, bytes_of("new pin"));
  store.rotate();
  tamper("UPDATE header SET block = (SELECT block FROM old.header)");
  Store fresh(path);
  fresh.login(kUser);
  EXPECT_EQ(survivors(fresh), Items{});
  EXPECT_STORE_RV(CKR_DEVICE_ERROR, fresh.salvage(dir / "kept"));
}

// These have correct checksums, so only the login can tell.
TEST_F(Tampering, ForgedHeadersFailTheLogin) {
  const HeaderBlock genuine =
      decode_header(bytes_of(value_of_sql(path, "SELECT block FROM header"))).value();
  const auto plant_role = [](HeaderBlock& header) {
    NewRole role = make_role(header.id, 1, {Role::so, bytes_of("forger")}, {1, 1});
    role.slot.sealed_master_key = header.roles[Role::so].sealed_master_key;
    role.slot.master_key_mac = header.roles[Role::so].master_key_mac;
    header.roles[Role::so] = role.slot;
  };
  const auto plant_master_key = [](HeaderBlock& header) {
    HeaderDraft draft;
    draft.header = header;
    for (const auto& [role, slot] : header.roles) draft.escrows[role] = {SecretBytes(kKeySize)};
    header = draft.seal(draft.replace_master_key());
  };
  for (const std::function<void(HeaderBlock&)>& forge :
       std::vector<std::function<void(HeaderBlock&)>>{
           plant_role, plant_master_key,
           [](HeaderBlock& header) { header.profile.label = "forged"; },
           [](HeaderBlock& header) { header.profile.backend_settings.clear(); },
           [](HeaderBlock& header) { header.profile.settings.pin_try_limit = 0; },
           [](HeaderBlock& header) { header.key_made_at += 1; },
           [](HeaderBlock& header) { header.roles.erase(Role::recovery); },
           [](HeaderBlock& header) { header.roles[Role::user].cost.memory_mib = 1 << 20; }}) {
    HeaderBlock forged = genuine;
    forge(forged);
    const std::string block = "x'" + to_hex(encode(forged)) + "'";
    tamper("UPDATE header SET block = " + block);
    tamper("UPDATE spare_header SET block = " + block);
    EXPECT_STORE_RV(CKR_DEVICE_ERROR, Store(path).login(kUser));
    EXPECT_STORE_RV(CKR_DEVICE_ERROR, insert(store, {"key", "x", "y"}));
  }
}

}  // namespace
}  // namespace qhsm::store::test
