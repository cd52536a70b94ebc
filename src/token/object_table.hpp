// One token's object handles: those of stored objects, with a bounded cache, and the objects that
// exist only in memory. It does no I/O, and releases no object while it holds its lock.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include "store/id_hash.hpp"
#include "token/object.hpp"

namespace qhsm {

// The state of the store and of the login in which a stored object was last seen.
struct Freshness {
  std::uint64_t stamp = 0;
  std::uint64_t login_epoch = 0;
  bool operator==(const Freshness&) const = default;
};

class ObjectTable {
 public:
  // An object in memory belongs to a session, or to one of these.
  using Owner = CK_SESSION_HANDLE;
  static constexpr Owner kToken = ~Owner{0};
  static constexpr Owner kOtherClients = kToken - 1;

  struct Entry {
    std::optional<store::RecordId> record;
    Owner owner = kToken;
    bool is_private = false;
    unsigned evictions = 0;                // From the cache, in this login.
    std::shared_ptr<const Object> object;  // For a stored one, null unless it is cached.
    Freshness seen;
    std::shared_ptr<NonceHistory> nonces;  // A stored secret key's, which outlives the cache.
  };

  std::optional<Entry> get(CK_OBJECT_HANDLE handle) const;
  std::optional<CK_OBJECT_HANDLE> handle_of(store::RecordId record) const;

  // A stored object keeps its handle, which it can be given before it is read.
  CK_OBJECT_HANDLE reserve_stored(store::RecordId record, bool is_private);
  CK_OBJECT_HANDLE put_stored(store::RecordId record, std::shared_ptr<const Object> object,
                              Freshness seen);
  std::shared_ptr<NonceHistory> nonces_of(store::RecordId record, bool is_private);
  // Passes a stored object's handle to the record that has replaced it, unless that has its own.
  void rebind(store::RecordId from, store::RecordId to);
  CK_OBJECT_HANDLE add(Owner owner, std::shared_ptr<const Object> object);
  // These two return false if the handle has gone.
  bool replace(CK_OBJECT_HANDLE handle, std::shared_ptr<const Object> object);
  bool remove(CK_OBJECT_HANDLE handle);

  std::vector<CK_OBJECT_HANDLE> owned_by(Owner owner) const;
  // The objects in memory that match `wanted`.
  std::vector<CK_OBJECT_HANDLE> find_in_memory(const Attributes& wanted) const;

  // For logout: ends every private object's handle, and empties the cache.
  void forget_private();

 private:
  using Released = std::vector<std::shared_ptr<const Object>>;
  std::pair<CK_OBJECT_HANDLE, Entry&> stored_entry(store::RecordId record, bool is_private);
  void index(CK_OBJECT_HANDLE handle, const Entry& entry, bool present);
  void evict_oldest(Released& released);
  std::shared_ptr<const Object> extract(CK_OBJECT_HANDLE handle);

  mutable std::shared_mutex mutex_;
  std::unordered_map<CK_OBJECT_HANDLE, Entry> entries_;
  std::unordered_map<store::RecordId, CK_OBJECT_HANDLE, store::IdHash> by_record_;
  std::set<std::pair<Owner, CK_OBJECT_HANDLE>> by_owner_;
  std::set<std::pair<std::size_t, CK_OBJECT_HANDLE>> by_name_;  // Hashes of IDs and labels.
  std::deque<CK_OBJECT_HANDLE> cached_;                         // Oldest first.
};

}  // namespace qhsm
