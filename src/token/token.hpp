// One token in this process: its store, its backend, who is logged in, and its object handles.
// Every method may be called from several threads. objects.hpp and keys.hpp act on its objects.
#pragma once

#include <chrono>

#include "store/store.hpp"
#include "token/key_lease.hpp"
#include "token/object_table.hpp"

namespace qhsm {

using store::Role;

inline constexpr std::size_t kMinPinSize = 4;
inline constexpr std::size_t kMaxPinSize = 255;
inline constexpr std::size_t kMaxLabelSize = 32;

// These throw CKR_PIN_LEN_RANGE and CKR_ARGUMENTS_BAD.
void check_new_pin(ByteView pin);
void check_token_label(std::string_view label);

// Throws CKR_TOKEN_NOT_RECOGNIZED, naming the backends that there are.
const BackendKind& backend_named(BackendList backends, std::string_view name);

class Token {
 public:
  // Reads only the header. Get tokens from a TokenDirectory, which opens each file once.
  Token(const std::filesystem::path& file, BackendList backends);
  ~Token();

  // For the header, settings, rotation, backup, check and audit. Log in and out through the token.
  store::Store& store() { return *store_; }
  // For the settings that the store has now.
  std::shared_ptr<Backend> backend();

  void login(Role role, ByteView pin);
  void logout() noexcept;
  // These three leave the login as it is; only set_pin needs one, the SO's or the recovery key's.
  void verify_pin(Role role, ByteView pin);
  void change_pin(Role role, ByteView old_pin, ByteView new_pin);
  void set_pin(Role role, ByteView pin);
  // Replaces the backend's settings, and puts both PINs under the guard that they describe.
  void reseal(ByteView backend_settings);
  // C_InitToken on a used token: every object and the user's PIN go.
  void reinitialise(ByteView so_pin, std::string_view label);

  // Catches up with other processes, which may have ended the login. One small read if none has
  // written.
  Freshness refresh();
  // As of the last refresh. The epoch changes with each login and logout.
  std::optional<Role> role() const { return role_; }
  std::uint64_t login_epoch() const { return login_epoch_; }
  // Throws CKR_USER_NOT_LOGGED_IN.
  std::shared_ptr<KeyHolder> holder();

  // The object as it is now. Null if the handle is not valid, or the login may not see it.
  std::shared_ptr<const Object> object(CK_OBJECT_HANDLE handle);
  // The same from a record, with its handle.
  std::pair<CK_OBJECT_HANDLE, std::shared_ptr<const Object>> stored_object(store::RecordId id,
                                                                           Freshness now);
  std::shared_ptr<Object> build(Draft draft);

  ObjectTable& table() { return table_; }
  KeyLeases& leases() { return leases_; }
  // Held while an object in memory is read, changed and put back.
  std::mutex& edit_mutex() { return edit_mutex_; }
  // When next to ask the backend for other clients' keys.
  std::atomic<std::chrono::steady_clock::time_point>& next_sharing() { return next_sharing_; }

 private:
  void end_login() noexcept;
  bool login_has_ended(store::Stamp& seen);

  std::shared_ptr<store::Store> store_;
  BackendList backends_;

  std::recursive_mutex mutex_;  // For the members down to holder_, and for changing the login.
  std::shared_ptr<Backend> backend_;
  store::Profile backend_source_;
  std::shared_ptr<KeyHolder> holder_;

  std::atomic<std::optional<Role>> role_;
  std::atomic<std::uint64_t> login_epoch_ = 0;
  std::atomic<std::uint64_t> shield_at_login_ = 0;
  std::atomic<store::Stamp> stamp_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> next_sharing_;

  std::mutex edit_mutex_;
  KeyLeases leases_;
  ObjectTable table_;
};

}  // namespace qhsm
