// The node's tables, as private records of the store.
#pragma once

#include <map>
#include <mutex>

#include "store/store.hpp"

namespace qhsm::node {

// The numbers are stored: add to the end only.
enum class Table : std::uint8_t {
  group_files,
  protocol,  // Shares, seeds and certificates, in the form that threshold::Member gives them.
  whole_keys,
  key_facts,
  inherited_facts,
  spent_orders,
  quotas,
};

struct Change {
  Table table;
  Bytes key;
  std::optional<SecretBytes> value;  // Empty to erase the row.
};

// Any thread may use it. A table must be read before it is first changed.
class Rows {
 public:
  // The store is logged in.
  explicit Rows(store::Store& store) : store_(store) {}

  // Throws if any row may have been lost, since a node must not forget a revocation.
  void read(Table table, const std::function<void(ByteView key, ByteView value)>& visit);

  // Does not see deferred changes.
  std::optional<SecretBytes> find(Table table, ByteView key);

  // All or nothing, and durable on return. Deferred changes go first, in the same transaction.
  void write(std::vector<Change> changes);
  void write(Change change);
  // For a change that needs no disk sync of its own.
  void defer(Change change);
  void write_deferred() { write(std::vector<Change>()); }

  // The store zeroes what it erases, but SQLite can leave a stray copy in a page's unused space. If
  // a secret has been erased since the last call, this changes the master key, which voids them
  // all.
  void scrub();

 private:
  using Place = std::pair<Table, Bytes>;

  store::Store& store_;
  std::mutex mutex_;
  std::map<Place, store::RecordId> ids_;
  std::vector<Change> deferred_;
  bool erased_secret_ = false;
};

}  // namespace qhsm::node
