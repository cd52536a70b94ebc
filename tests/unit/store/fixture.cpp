#include "fixture.hpp"

#include <sqlite3.h>

#include "base/owned.hpp"

namespace qhsm::store::test {
namespace {

using Database = Owned<sqlite3, sqlite3_close>;

Database open_database(const std::string& path) {
  sqlite3* db = nullptr;
  sqlite3_open(path.c_str(), &db);
  return Database(db);
}

Content content_of(const Item& item, const std::string& attributes) {
  return {item.is_private, bytes_of(attributes), bytes_of(item.secret), terms({"all", item.name})};
}

}  // namespace

NewStore cheap_store() {
  return {.profile = {"label", "0123456789abcdef", 7, "hedged", {1, 2, 3}, {.pin_cost = {1, 1}}},
          .so_pin = kSo.pin,
          .user_pin = kUser.pin,
          .with_recovery_key = true,
          .vault = bytes_of("the vault's content")};
}

void PrintTo(const Item& item, std::ostream* out) { *out << item.attributes().substr(0, 40); }

std::vector<Bytes> terms(std::initializer_list<std::string_view> texts) {
  std::vector<Bytes> all;
  for (const std::string_view text : texts) all.push_back(to_bytes(bytes_of(text)));
  return all;
}

RecordId insert(Transaction& transaction, const Item& item) {
  return transaction.insert(content_of(item, item.attributes()));
}

void update(Transaction& transaction, RecordId id, const Item& item) {
  transaction.update(id, content_of(item, item.attributes()));
}

RecordId insert(Store& store, const Item& item) {
  RecordId id = 0;
  store.write([&](Transaction& transaction) { id = insert(transaction, item); });
  return id;
}

void update(Store& store, RecordId id, const Item& item) {
  store.write([&](Transaction& transaction) { update(transaction, id, item); });
}

void erase(Store& store, RecordId id) {
  store.write([&](Transaction& transaction) { transaction.erase(id); });
}

Item item_of(const Record& record) {
  const std::string attributes(text_of(record.attributes.expose()));
  const std::size_t split = attributes.find('=');
  return {attributes.substr(0, split), attributes.substr(split + 1),
          std::string(text_of(record.secret.expose())), record.is_private};
}

Items items_of(Store& store) {
  const Found found = store.find({});
  require(found.damaged.empty(), CKR_DEVICE_ERROR, "some records are damaged");
  Items items;
  for (const RecordId id : found.ids()) items[id] = item_of(store.read(id).value());
  return items;
}

Items items_at(const std::string& path, const Credential& credential) {
  Store store(path);
  store.login(credential);
  return items_of(store);
}

std::vector<RecordId> ids_named(Store& store, std::string_view name) {
  return store.find(terms({"all", name})).ids();
}

std::vector<std::string> audit_actions(Store& store) {
  std::vector<std::string> actions;
  const AuditVerdict verdict =
      store.read_audit_log(0, [&](const AuditEntry& entry) { actions.push_back(entry.action); });
  actions.insert(actions.end(), verdict.problems.begin(), verdict.problems.end());
  return actions;
}

std::string damage_in(const CheckReport& report) {
  std::string text;
  for (const Damage& damage : report.damage) text += damage.what + "\n";
  return text;
}

std::string message_of(const std::function<void()>& action) {
  try {
    action();
    return "no error";
  } catch (const Error& error) {
    return error.what();
  }
}

void run_sql(const std::string& path, const std::string& sql) {
  const Database db = open_database(path);
  if (sqlite3_exec(db.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw std::runtime_error(sqlite3_errmsg(db.get()));
  }
}

std::string value_of_sql(const std::string& path, const std::string& sql) {
  const Database db = open_database(path);
  sqlite3_stmt* prepared = nullptr;
  sqlite3_prepare_v2(db.get(), sql.c_str(), -1, &prepared, nullptr);
  const Owned<sqlite3_stmt, sqlite3_finalize> statement(prepared);
  if (sqlite3_step(prepared) != SQLITE_ROW) throw std::runtime_error(sqlite3_errmsg(db.get()));
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, 0));
  return {bytes, bytes + sqlite3_column_bytes(prepared, 0)};
}

StoreTest::StoreTest(const NewStore& wanted)
    : recovery_key(Store::create(path, wanted)), store(path) {}

}  // namespace qhsm::store::test
