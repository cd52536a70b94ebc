// SQLite, set up for a file that may be hostile and a commit that must be durable.
#pragma once

#include <filesystem>
#include <functional>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace qhsm::store {

// SQLite cannot make sense of a page. Other pages may still be readable.
struct CorruptPage : Error {
  explicit CorruptPage(const std::string& why) : Error(CKR_DEVICE_ERROR, why) {}
};

// For one thread at a time.
class Connection {
 public:
  // When another process holds a lock, `wait` is called with the number of earlier calls for that
  // lock. It pauses and returns true, or returns false to give up. It must not throw.
  using Wait = std::function<bool(int)>;

  // The file must exist, with no symbolic link in its path.
  explicit Connection(std::filesystem::path path, Wait wait = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::filesystem::path& path() const { return path_; }
  bool read_only() const;
  bool in_transaction() const;
  // For statements that are run once.
  void execute(const std::string& sql);
  void roll_back() noexcept;

 private:
  friend class Query;
  void check(int status) const;
  void close() noexcept;

  std::filesystem::path path_;
  Wait wait_;
  sqlite3* db_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> prepared_;
};

// One run of a statement. `sql` is a literal: its prepared form is kept under its address. Bound
// bytes must outlive the Query, and a column's bytes last until the next row.
class Query {
 public:
  template <class... Values>
  Query(Connection& connection, const char* sql, const Values&... values)
      : connection_(connection), statement_(prepare(connection, sql)) {
    [[maybe_unused]] int position = 0;
    (bind(++position, values), ...);
  }
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  bool next();
  // Runs a statement that writes. It never does so outside a transaction.
  void change();
  // A negative number comes out as one above 2^63.
  std::uint64_t number(int column) const;
  ByteView bytes(int column) const;

 private:
  static sqlite3_stmt* prepare(Connection& connection, const char* sql);
  void bind(int position, std::uint64_t number);
  void bind(int position, ByteView view);

  Connection& connection_;
  sqlite3_stmt* statement_;
};

// The number that a statement such as a PRAGMA gives.
std::uint64_t number_from(Connection& connection, const char* sql);

}  // namespace qhsm::store
