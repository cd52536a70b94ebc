// What a process knows of the store, under one login or none. Callers hold a WipeScope.
#pragma once

#include "store/catalog.hpp"

namespace qhsm::store {

// The keys and the codec of a view, open for one operation.
class OpenCodec {
 public:
  // `subkeys` is empty without a login.
  OpenCodec(const StoreId& store, const Shielded& subkeys);
  const RowCodec& operator*() const { return codec_; }
  const RowCodec* operator->() const { return &codec_; }

 private:
  std::optional<Keys> keys_;
  RowCodec codec_;
};

struct View {
  std::optional<RoleKeys> login;
  Shielded subkeys;
  Bytes stored_header;
  HeaderBlock header;
  State state;
  std::optional<Manifest> manifest;  // Empty without a login, or if it is damaged.
  std::optional<Catalog> catalog;    // Made when it is first needed.

  Stamp stamp = 0;                 // The commit that all this describes...
  bool stale = true;               // ...unless a write of ours has failed since,
  std::vector<RecordId> doubtful;  // having touched these.

  bool is_at(Stamp now) const { return stamp == now && !stale; }
  OpenCodec codec() const { return {header.id, subkeys}; }
  const RoleKeys& require_login() const;
  // The catalog holds no key, and outlives the login: GnuTLS logs in anew for each key that it
  // lists. The next login takes it over if nothing has changed.
  void log_out() noexcept;
  void take_catalog(View& earlier);

  // These run inside a transaction. sync() costs no more than what has changed, unless that is the
  // master key or the store is damaged.
  void sync(Connection& connection, Stamp now);
  Catalog& load_catalog(Connection& connection);
  // Empty if the row is damaged.
  std::optional<Record> load(Connection& connection, const RowCodec& codec,
                             const Entry& entry) const;
  Record load_or_fail(Connection& connection, const RowCodec& codec, const Entry& entry) const;
  // Gives `visit` every record of a wanted kind. Throws if any of them is damaged.
  void for_each_record(Connection& connection, const std::function<bool(Kind)>& wanted,
                       const std::function<void(const Entry&, const Record&)>& visit);
  RecordTable table(Connection& connection) const { return {connection, header.generation}; }

  // The rest need the catalog.
  // Null if there is no such record, or not for this login. Throws if it may be damaged.
  const Entry* visible_entry(RecordId id) const;
  const Entry& vault_entry() const;
  Found find(std::span<const Bytes> terms) const;
  RecordId next_id() const;
  // Writing on top of damage that cannot be located would only hide more.
  bool can_change_records() const;
  [[noreturn]] void fail_damaged(RecordId id, const Casualty& casualty) const;
};

}  // namespace qhsm::store
