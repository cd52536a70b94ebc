// The SQL. Everything here moves bytes that it does not interpret, inside the caller's transaction.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "store/record.hpp"
#include "store/sqlite.hpp"

namespace qhsm::store {

inline constexpr RecordId kIdLimit = RecordId{1} << 40;

// Two copies of something that every record depends on. One that cannot be read is empty.
using Copies = std::array<Bytes, 2>;

Copies read_header(Connection& connection);
void write_header(Connection& connection, ByteView block);

// Only the manifest is authenticated: processes that are not logged in write the rest too.
struct State {
  std::uint64_t sequence = 0;  // Rises with each commit, and with each record that it changes.
  RecordId next_id = 0;
  std::uint32_t wrong_tries = 0;
  Copies manifest;
};

// What cannot be read, or is absurd, comes out as zero.
State read_state(Connection& connection);
void write_state(Connection& connection, const State& state);

// Notes which records a commit changes, for other processes, and advances `sequence`.
void log_changes(Connection& connection, std::uint64_t& sequence, std::span<const RecordId> ids);
// The records changed after `since`, up to `now`. Empty if the log does not go back that far.
std::optional<std::vector<RecordId>> read_changes(Connection& connection, std::uint64_t since,
                                                  std::uint64_t now);

struct Row {
  Bytes entry;
  Bytes body;
};

// The rows of one generation of the master key. Generations use two tables in turn, because
// emptying a table zeroes its pages, while updating in place can leave stale cells behind.
class RecordTable {
 public:
  RecordTable(Connection& connection, std::uint64_t generation);

  std::optional<Bytes> entry(RecordId id);
  std::optional<Bytes> body(RecordId id);
  void put(RecordId id, const Row& row);
  void erase(RecordId id);
  void clear();
  // Gives `visit` each id and entry, perhaps twice, and is told whether the entry was valid. Skips
  // damaged pages, and returns false if there were any.
  bool scan(const std::function<bool(RecordId, ByteView)>& visit);

  struct Sql;

 private:
  Connection& connection_;
  const Sql& sql_;
};

}  // namespace qhsm::store
