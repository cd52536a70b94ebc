#include "store/tables.hpp"

#include <algorithm>

namespace qhsm::store {

struct RecordTable::Sql {
  const char* body;
  const char* entry;
  const char* put;
  const char* erase;
  const char* clear;
  const char* scan;
};

namespace {

#define QHSM_RECORD_SQL(table)                 \
  {"SELECT body FROM " table " WHERE id = ?",  \
   "SELECT entry FROM " table " WHERE id = ?", \
   "REPLACE INTO " table " VALUES (?, ?, ?)",  \
   "DELETE FROM " table " WHERE id = ?",       \
   "DELETE FROM " table,                       \
   "SELECT id, entry FROM " table " WHERE id >= ?"}
constexpr RecordTable::Sql kRecordSql[] = {QHSM_RECORD_SQL("records_even"),
                                           QHSM_RECORD_SQL("records_odd")};
#undef QHSM_RECORD_SQL

constexpr std::uint64_t kChangesKept = 16384;
constexpr std::uint64_t kPruneEvery = 1024;

Bytes first_blob(Connection& connection, const char* sql) {
  try {
    Query query(connection, sql);
    return query.next() ? to_bytes(query.bytes(0)) : Bytes{};
  } catch (const CorruptPage&) {
    return {};
  }
}

std::optional<Bytes> blob_of(Connection& connection, const char* sql, RecordId id) {
  Query query(connection, sql, id);
  if (!query.next()) return std::nullopt;
  return to_bytes(query.bytes(0));
}

std::uint64_t zero_unless_below(std::uint64_t limit, std::uint64_t number) {
  return number < limit ? number : 0;
}

}  // namespace

Copies read_header(Connection& connection) {
  return {first_blob(connection, "SELECT block FROM header"),
          first_blob(connection, "SELECT block FROM spare_header")};
}

void write_header(Connection& connection, ByteView block) {
  Query(connection, "DELETE FROM header").change();
  Query(connection, "INSERT INTO header VALUES (?)", block).change();
  Query(connection, "DELETE FROM spare_header").change();
  Query(connection, "INSERT INTO spare_header VALUES (?)", block).change();
}

State read_state(Connection& connection) {
  try {
    Query query(connection, "SELECT sequence, next_id, wrong_tries, manifest, spare FROM state");
    if (!query.next()) return {};
    return {zero_unless_below(std::uint64_t{1} << 61, query.number(0)),
            zero_unless_below(kIdLimit / 2, query.number(1)),
            static_cast<std::uint32_t>(std::min<std::uint64_t>(query.number(2), INT32_MAX)),
            {to_bytes(query.bytes(3)), to_bytes(query.bytes(4))}};
  } catch (const CorruptPage&) {
    return {};
  }
}

void write_state(Connection& connection, const State& state) {
  Query(connection, "DELETE FROM state").change();
  Query(connection, "INSERT INTO state VALUES (?, ?, ?, ?, ?)", state.sequence, state.next_id,
        state.wrong_tries, state.manifest[0], state.manifest[1])
      .change();
}

void log_changes(Connection& connection, std::uint64_t& sequence, std::span<const RecordId> ids) {
  const std::uint64_t before = sequence;
  sequence += std::max<std::size_t>(ids.size(), 1);
  if (ids.size() <= kChangesKept) {
    std::uint64_t number = before;
    for (const RecordId id : ids) {
      Query(connection, "REPLACE INTO changes VALUES (?, ?)", ++number, id).change();
    }
  }
  if (sequence > kChangesKept && sequence / kPruneEvery != before / kPruneEvery) {
    Query(connection, "DELETE FROM changes WHERE sequence <= ?", sequence - kChangesKept).change();
  }
}

std::optional<std::vector<RecordId>> read_changes(Connection& connection, std::uint64_t since,
                                                  std::uint64_t now) {
  if (now < since || now - since > kChangesKept) return std::nullopt;
  std::vector<RecordId> ids;
  Query query(connection, "SELECT id FROM changes WHERE sequence > ? LIMIT ?", since, now - since);
  while (query.next()) ids.push_back(query.number(0));
  return ids;
}

RecordTable::RecordTable(Connection& connection, std::uint64_t generation)
    : connection_(connection), sql_(kRecordSql[generation % 2]) {}

std::optional<Bytes> RecordTable::entry(RecordId id) {
  return blob_of(connection_, sql_.entry, id);
}

std::optional<Bytes> RecordTable::body(RecordId id) { return blob_of(connection_, sql_.body, id); }

void RecordTable::put(RecordId id, const Row& row) {
  Query(connection_, sql_.put, id, row.entry, row.body).change();
}

void RecordTable::erase(RecordId id) { Query(connection_, sql_.erase, id).change(); }

void RecordTable::clear() { Query(connection_, sql_.clear).change(); }

bool RecordTable::scan(const std::function<bool(RecordId, ByteView)>& visit) {
  // Pages that point back at each other would make the scan endless.
  int steps_back_allowed = 64;
  bool whole = true;
  std::uint64_t misses = 0;
  for (RecordId from = 0; from < kIdLimit;) {
    try {
      Query query(connection_, sql_.scan, from);
      for (RecordId previous = 0; query.next(); previous = query.number(0)) {
        const RecordId id = query.number(0);
        if (id <= previous && --steps_back_allowed == 0) return false;
        if (visit(id, query.bytes(1)) && id >= from) {
          from = id + 1;
          misses = 0;
        }
      }
      return whole;
    } catch (const CorruptPage&) {
      // Look for the far side of the damage: id by id at first, then in growing strides.
      whole = false;
      from += RecordId{1} << (misses++ / 256);
    }
  }
  return false;
}

}  // namespace qhsm::store
