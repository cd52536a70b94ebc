#include "store/sqlite.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <system_error>

#include "base/owned.hpp"
#include "store/record.hpp"

namespace qhsm::store {
namespace {

// A schema in the file must not be able to run anything, or to ask for much memory.
void distrust_the_file(sqlite3* db) {
  sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  for (const int feature : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_FKEY, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(db, feature, 0, nullptr);
  }
  sqlite3_drop_modules(db, nullptr);
  sqlite3_limit(db, SQLITE_LIMIT_LENGTH, kMaxRecordSize + 4096);
  sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, 4096);
  sqlite3_limit(db, SQLITE_LIMIT_EXPR_DEPTH, 16);
  sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
}

}  // namespace

Connection::Connection(std::filesystem::path path, Wait wait)
    : path_(std::move(path)), wait_(std::move(wait)) {
  OnExit failed([this] { close(); });
  // The VFS is named because the host may have changed the default one.
  check(sqlite3_open_v2(
      path_.c_str(), &db_,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE,
      "unix"));
  sqlite3_extended_result_codes(db_, 1);
  distrust_the_file(db_);
  if (wait_) {
    sqlite3_busy_handler(
        db_, [](void* pause, int count) { return (*static_cast<Wait*>(pause))(count) ? 1 : 0; },
        &wait_);
  }
  execute(
      "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0; PRAGMA secure_delete = ON;"
      "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -2048; PRAGMA synchronous = EXTRA");
  failed.cancel();
}

Connection::~Connection() { close(); }

void Connection::close() noexcept {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(db_);
}

bool Connection::read_only() const { return sqlite3_db_readonly(db_, "main") != 0; }

bool Connection::in_transaction() const { return sqlite3_get_autocommit(db_) == 0; }

void Connection::execute(const std::string& sql) {
  check(sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::roll_back() noexcept {
  if (in_transaction()) sqlite3_exec(db_, "ROLLBACK", nullptr, nullptr, nullptr);
}

void Connection::check(int status) const {
  if (status == SQLITE_OK) return;
  const auto about = [this](std::string_view what) {
    return fmt::format("{}: {}", path_.native(), what);
  };
  if (status == SQLITE_READONLY_ROLLBACK) {
    throw Error(CKR_DEVICE_ERROR, about("a write was cut short; open the token once as a user who "
                                        "may write to it, which undoes that write"));
  }
  switch (status & 0xff) {
    case SQLITE_NOMEM:
      throw std::bad_alloc();
    case SQLITE_FULL:
      throw Error(CKR_DEVICE_MEMORY, about("the disk is full"));
    case SQLITE_READONLY:
      throw Error(CKR_TOKEN_WRITE_PROTECTED, about("the file or its folder cannot be written"));
    case SQLITE_BUSY:
      throw Error(CKR_DEVICE_ERROR, about("another process keeps the file locked"));
    case SQLITE_NOTADB:
      throw Error(CKR_TOKEN_NOT_RECOGNIZED, about("this is not a qhsm token"));
    case SQLITE_CORRUPT:
    case SQLITE_TOOBIG:
      throw CorruptPage(about("the file is damaged; run `qhsm token check`"));
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: {
      const int cause = sqlite3_system_errno(db_);
      const std::string why = cause == 0 ? "" : " (" + std::generic_category().message(cause) + ")";
      throw Error(CKR_DEVICE_ERROR, about(sqlite3_errstr(status) + why));
    }
    default:
      throw Error(CKR_DEVICE_ERROR, about(sqlite3_errmsg(db_)));
  }
}

sqlite3_stmt* Query::prepare(Connection& connection, const char* sql) {
  sqlite3_stmt*& statement = connection.prepared_[sql];
  if (statement == nullptr) {
    connection.check(sqlite3_prepare_v3(connection.db_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                        &statement, nullptr));
  }
  return statement;
}

Query::~Query() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

void Query::bind(int position, std::uint64_t number) {
  connection_.check(sqlite3_bind_int64(statement_, position, static_cast<sqlite3_int64>(number)));
}

void Query::bind(int position, ByteView view) {
  connection_.check(
      sqlite3_bind_blob64(statement_, position, view.data(), view.size(), SQLITE_STATIC));
}

bool Query::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) connection_.check(status);
  return status == SQLITE_ROW;
}

void Query::change() {
  // SQLite ends a transaction by itself after some errors.
  require(connection_.in_transaction(), CKR_DEVICE_ERROR, "the transaction has already failed");
  next();
}

std::uint64_t Query::number(int column) const {
  return static_cast<std::uint64_t>(sqlite3_column_int64(statement_, column));
}

ByteView Query::bytes(int column) const {
  const auto* data = static_cast<const std::uint8_t*>(sqlite3_column_blob(statement_, column));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

std::uint64_t number_from(Connection& connection, const char* sql) {
  Query query(connection, sql);
  return query.next() ? query.number(0) : 0;
}

}  // namespace qhsm::store
