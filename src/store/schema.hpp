// The tables of the current format, and the way there from earlier ones.
#pragma once

#include <span>

#include "store/sqlite.hpp"

namespace qhsm::store {

// Takes a store from one format to the next, inside a transaction and without any key.
using Migration = void (*)(Connection&);

// Element i leads from format i + 1 to format i + 2. Add a sample of each new format to the tests.
inline constexpr std::span<const Migration> kMigrations{};
inline constexpr std::uint64_t kFormat = kMigrations.size() + 1;

// Inside a transaction, on an empty file.
void create_schema(Connection& connection);

// Outside a transaction. Applies the steps that the file lacks, all or none. Throws, and writes
// nothing, if the file is no store or has a format beyond the last step.
void migrate(Connection& connection, std::span<const Migration> steps = kMigrations);

// Throws unless the file has the current format and exactly its tables.
void require_current_schema(Connection& connection);

}  // namespace qhsm::store
