// The module's state between C_Initialize and C_Finalize: its slots and sessions.
#pragma once

#include <unordered_map>

#include "cryptoki/guard.hpp"
#include "cryptoki/session.hpp"
#include "token/directory.hpp"

namespace qhsm::cryptoki {

class Library {
 public:
  // These two need an ExclusiveScope, and the rest a CallScope.
  static void initialise();
  static void finalise();
  // Throws CKR_CRYPTOKI_NOT_INITIALIZED.
  static Library& get();

  Library();
  ~Library();

  // In rising order, with the free slot last.
  std::vector<CK_SLOT_ID> slot_ids(bool rescan);
  std::shared_ptr<Slot> slot(CK_SLOT_ID id);
  // Of the default backend in the free slot.
  std::shared_ptr<Backend> backend_of(const Slot& slot);
  void create_token(CK_SLOT_ID id, ByteView so_pin, std::string_view label);

  CK_SESSION_HANDLE open_session(const std::shared_ptr<Slot>& chosen, bool read_write);
  std::shared_ptr<Session> session(CK_SESSION_HANDLE handle);
  void close_session(CK_SESSION_HANDLE handle);
  void close_sessions(const Slot* only_in);

 private:
  // Threads with their own sessions share no lock.
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<CK_SESSION_HANDLE, std::shared_ptr<Session>> sessions;
  };
  Shard& shard_of(CK_SESSION_HANDLE handle) { return shards_[handle % shards_.size()]; }
  void scan();

  std::array<Shard, 61> shards_;
  const std::uint64_t fork_generation_ = fork_generation();
  std::mutex slots_mutex_;
  TokenDirectory directory_;
  std::map<CK_SLOT_ID, std::shared_ptr<Slot>> slots_;
};

// An entry point whose `body` gets its session, locked.
template <std::size_t kWipedStack = WipeScope::kDeep, class Body>
CK_RV in_session(CK_SESSION_HANDLE handle, Body body,
                 std::source_location at = std::source_location::current()) noexcept {
  return guard<CallScope, kWipedStack>(
      [&] {
        const std::shared_ptr<Session> session = Library::get().session(handle);
        const std::lock_guard lock(session->mutex);
        require(!session->is_closed, CKR_SESSION_CLOSED, "another thread has closed the session");
        return body(*session);
      },
      at);
}

// The same for a step of an operation, where wiping a deep stack would outlast a short message's
// work. Loading a key, private-key operations and RSA encryption wipe for themselves.
template <class Body>
CK_RV in_operation(CK_SESSION_HANDLE handle, Body body,
                   std::source_location at = std::source_location::current()) noexcept {
  return in_session<WipeScope::kShallow>(handle, body, at);
}

}  // namespace qhsm::cryptoki
