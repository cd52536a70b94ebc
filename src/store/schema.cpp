#include "store/schema.hpp"

#include <fmt/core.h>

#include <array>

#include "base/owned.hpp"

namespace qhsm::store {
namespace {

constexpr std::uint64_t kApplicationId = 0x7148534d;  // "qHSM"

constexpr std::array<std::string_view, 6> kTables = {
    "CREATE TABLE header(block BLOB)",
    "CREATE TABLE state(sequence INT, next_id INT, wrong_tries INT, manifest BLOB, spare BLOB)",
    "CREATE TABLE changes(sequence INTEGER PRIMARY KEY, id INT)",
    "CREATE TABLE records_even(id INTEGER PRIMARY KEY, entry BLOB, body BLOB)",
    "CREATE TABLE records_odd(id INTEGER PRIMARY KEY, entry BLOB, body BLOB)",
    "CREATE TABLE spare_header(block BLOB)",
};

std::uint64_t known_format(Connection& connection, std::uint64_t newest) {
  const std::string& path = connection.path().native();
  const std::uint64_t format = number_from(connection, "PRAGMA user_version");
  if (number_from(connection, "PRAGMA application_id") != kApplicationId || format == 0) {
    throw Error(CKR_TOKEN_NOT_RECOGNIZED, fmt::format("{}: this is not a qhsm token", path));
  }
  if (format > newest) {
    throw Error(CKR_TOKEN_NOT_RECOGNIZED,
                fmt::format("{}: the token has format {}, and this release reads up to format {}; "
                            "use a newer qhsm",
                            path, format, newest));
  }
  return format;
}

bool has_exactly_our_tables(Connection& connection) {
  Query query(connection, "SELECT sql FROM sqlite_master");
  for (const std::string_view table : kTables) {
    if (!query.next() || text_of(query.bytes(0)) != table) return false;
  }
  return !query.next();
}

}  // namespace

void create_schema(Connection& connection) {
  connection.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, kFormat));
  for (const std::string_view table : kTables) connection.execute(std::string(table));
}

void migrate(Connection& connection, std::span<const Migration> steps) {
  const std::uint64_t newest = steps.size() + 1;
  if (known_format(connection, newest) == newest) return;
  const OnExit end([&] { connection.roll_back(); });
  connection.execute("BEGIN IMMEDIATE");
  // Another process may have done it while this one waited for the lock.
  for (const Migration step : steps.subspan(known_format(connection, newest) - 1)) step(connection);
  connection.execute(fmt::format("PRAGMA user_version = {}; COMMIT", newest));
}

void require_current_schema(Connection& connection) {
  if (known_format(connection, kFormat) != kFormat || !has_exactly_our_tables(connection)) {
    throw Error(CKR_DEVICE_ERROR,
                fmt::format("{}: the token's tables have been altered; restore it from a backup",
                            connection.path().native()));
  }
}

}  // namespace qhsm::store
