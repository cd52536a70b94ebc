// A store in a temporary folder, and plain-text ways to fill and inspect it.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "store/store.hpp"
#include "support/expect_rv.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"

#define EXPECT_STORE_RV(rv, ...) EXPECT_EQ(::qhsm::test::rv_of([&] { __VA_ARGS__; }), CK_RV{rv})

namespace qhsm::store::test {

using qhsm::test::Child;
using qhsm::test::long_mode;
using qhsm::test::read_file;
using qhsm::test::rv_of;
using qhsm::test::TempDir;
using qhsm::test::write_file;

inline const Credential kUser{Role::user, bytes_of("user-pin")};
inline const Credential kSo{Role::so, bytes_of("so-pin")};
inline const Credential kWrongUser{Role::user, bytes_of("wrong")};

// With both PINs, and the lowest cost.
NewStore cheap_store();

// A record whose terms are "all" and its name, and whose attributes are "name=" and its value.
struct Item {
  std::string name;
  std::string value;
  std::string secret;
  bool is_private = true;

  std::string attributes() const { return name + "=" + value; }
  bool operator==(const Item&) const = default;
};
void PrintTo(const Item& item, std::ostream* out);

using Items = std::map<RecordId, Item>;

std::vector<Bytes> terms(std::initializer_list<std::string_view> texts);
RecordId insert(Transaction& transaction, const Item& item);
void update(Transaction& transaction, RecordId id, const Item& item);
// Each in a transaction of its own.
RecordId insert(Store& store, const Item& item);
void update(Store& store, RecordId id, const Item& item);
void erase(Store& store, RecordId id);

Item item_of(const Record& record);
// Throws if anything is damaged.
Items items_of(Store& store);
// The same, from a Store of its own.
Items items_at(const std::string& path, const Credential& credential = kUser);
std::vector<RecordId> ids_named(Store& store, std::string_view name);
std::vector<std::string> audit_actions(Store& store);
// One line for each finding.
std::string damage_in(const CheckReport& report);
// The text of the Error that `action` throws.
std::string message_of(const std::function<void()>& action);

// Straight through SQLite, as someone who can write the file would. The second gives one value.
void run_sql(const std::string& path, const std::string& sql);
std::string value_of_sql(const std::string& path, const std::string& sql);

class StoreTest : public testing::Test {
 protected:
  explicit StoreTest(const NewStore& wanted = cheap_store());

  const TempDir dir;
  const std::string path = dir / "token.db";
  const SecretBytes recovery_key;
  Store store;
};

}  // namespace qhsm::store::test
