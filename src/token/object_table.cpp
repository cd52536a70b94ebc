#include "token/object_table.hpp"

#include <atomic>
#include <mutex>

namespace qhsm {
namespace {

// The cache grows past the first size only for objects that it keeps dropping and being asked for.
// A listing may read an object three times, to match, pair and show it, and still fills no memory.
constexpr std::size_t kCacheSize = 12000;  // About 60 MiB of RSA keys.
constexpr std::size_t kGrownCacheSize = 120000;
constexpr unsigned kEvictionsBeforeGrowing = 3;

constexpr CK_ATTRIBUTE_TYPE kNames[] = {CKA_ID, CKA_LABEL};

// One series for the process, so that a handle from another token or an earlier login is invalid.
CK_OBJECT_HANDLE new_handle() {
  static std::atomic<CK_OBJECT_HANDLE> last;
  return ++last;
}

std::size_t hash_of(ByteView name) { return std::hash<std::string_view>()(text_of(name)); }

template <class Index>
std::vector<CK_OBJECT_HANDLE> under(const Index& index, typename Index::key_type::first_type key) {
  std::vector<CK_OBJECT_HANDLE> handles;
  for (auto at = index.lower_bound({key, 0}); at != index.end() && at->first == key; ++at) {
    handles.push_back(at->second);
  }
  return handles;
}

}  // namespace

std::optional<ObjectTable::Entry> ObjectTable::get(CK_OBJECT_HANDLE handle) const {
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(handle);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<CK_OBJECT_HANDLE> ObjectTable::handle_of(store::RecordId record) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_record_.find(record);
  return found == by_record_.end() ? std::nullopt : std::optional(found->second);
}

CK_OBJECT_HANDLE ObjectTable::reserve_stored(store::RecordId record, bool is_private) {
  const std::unique_lock lock(mutex_);
  return stored_entry(record, is_private).first;
}

CK_OBJECT_HANDLE ObjectTable::put_stored(store::RecordId record,
                                         std::shared_ptr<const Object> object, Freshness seen) {
  Released released;
  const std::unique_lock lock(mutex_);
  const auto [handle, entry] = stored_entry(record, object->attributes.flag(CKA_PRIVATE));
  if (!entry.object) {
    const bool is_in_demand = entry.evictions >= kEvictionsBeforeGrowing;
    if (cached_.size() >= (is_in_demand ? kGrownCacheSize : kCacheSize)) evict_oldest(released);
    cached_.push_back(handle);
  }
  entry.seen = seen;
  released.push_back(std::exchange(entry.object, std::move(object)));
  return handle;
}

std::shared_ptr<NonceHistory> ObjectTable::nonces_of(store::RecordId record, bool is_private) {
  const std::unique_lock lock(mutex_);
  std::shared_ptr<NonceHistory>& nonces = stored_entry(record, is_private).second.nonces;
  if (!nonces) nonces = std::make_shared<NonceHistory>();
  return nonces;
}

void ObjectTable::rebind(store::RecordId from, store::RecordId to) {
  const std::unique_lock lock(mutex_);
  const auto old = by_record_.find(from);
  if (old == by_record_.end() || by_record_.contains(to)) return;
  const CK_OBJECT_HANDLE handle = by_record_.extract(old).mapped();
  by_record_.emplace(to, handle);
  entries_.at(handle).record = to;
}

CK_OBJECT_HANDLE ObjectTable::add(Owner owner, std::shared_ptr<const Object> object) {
  const std::unique_lock lock(mutex_);
  const CK_OBJECT_HANDLE handle = new_handle();
  const bool is_private = object->attributes.flag(CKA_PRIVATE);
  index(handle,
        entries_[handle] = {.owner = owner, .is_private = is_private, .object = std::move(object)},
        true);
  return handle;
}

bool ObjectTable::replace(CK_OBJECT_HANDLE handle, std::shared_ptr<const Object> object) {
  const std::unique_lock lock(mutex_);
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return false;
  index(handle, found->second, false);
  found->second.object.swap(object);
  index(handle, found->second, true);
  return true;
}

bool ObjectTable::remove(CK_OBJECT_HANDLE handle) {
  std::shared_ptr<const Object> released;
  const std::unique_lock lock(mutex_);
  if (!entries_.contains(handle)) return false;
  released = extract(handle);
  return true;
}

std::vector<CK_OBJECT_HANDLE> ObjectTable::owned_by(Owner owner) const {
  const std::shared_lock lock(mutex_);
  return under(by_owner_, owner);
}

std::vector<CK_OBJECT_HANDLE> ObjectTable::find_in_memory(const Attributes& wanted) const {
  const ByteView name = wanted.bytes(wanted.bytes(CKA_ID).empty() ? CKA_LABEL : CKA_ID);
  const std::shared_lock lock(mutex_);
  std::vector<CK_OBJECT_HANDLE> handles;
  if (name.empty()) {
    for (const auto& [owner, handle] : by_owner_) handles.push_back(handle);
  } else {
    handles = under(by_name_, hash_of(name));
  }
  std::erase_if(handles, [&](CK_OBJECT_HANDLE handle) {
    return !entries_.at(handle).object->attributes.matches(wanted);
  });
  return handles;
}

void ObjectTable::forget_private() {
  Released released;
  const std::unique_lock lock(mutex_);
  while (!cached_.empty()) evict_oldest(released);
  std::vector<CK_OBJECT_HANDLE> ended;
  for (auto& [handle, entry] : entries_) {
    entry.evictions = 0;
    if (entry.is_private || entry.owner == kOtherClients) ended.push_back(handle);
  }
  for (const CK_OBJECT_HANDLE handle : ended) released.push_back(extract(handle));
}

std::pair<CK_OBJECT_HANDLE, ObjectTable::Entry&> ObjectTable::stored_entry(store::RecordId record,
                                                                           bool is_private) {
  CK_OBJECT_HANDLE& handle = by_record_[record];
  if (handle == CK_INVALID_HANDLE) handle = new_handle();
  Entry& entry = entries_[handle];
  entry.record = record;
  entry.is_private |= is_private;
  return {handle, entry};
}

void ObjectTable::index(CK_OBJECT_HANDLE handle, const Entry& entry, bool present) {
  const auto update = [&](auto& set, auto key) {
    if (present) {
      set.insert({key, handle});
    } else {
      set.erase({key, handle});
    }
  };
  update(by_owner_, entry.owner);
  for (const CK_ATTRIBUTE_TYPE type : kNames) {
    const ByteView name = entry.object->attributes.bytes(type);
    if (!name.empty()) update(by_name_, hash_of(name));
  }
}

void ObjectTable::evict_oldest(Released& released) {
  const auto found = entries_.find(cached_.front());
  if (found != entries_.end()) {
    released.push_back(std::move(found->second.object));
    ++found->second.evictions;
  }
  cached_.pop_front();
}

std::shared_ptr<const Object> ObjectTable::extract(CK_OBJECT_HANDLE handle) {
  Entry entry = std::move(entries_.extract(handle).mapped());
  if (entry.record) {
    by_record_.erase(*entry.record);
  } else {
    index(handle, entry, false);
  }
  return std::move(entry.object);
}

}  // namespace qhsm
