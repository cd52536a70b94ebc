// One encrypted SQLite file of records, shared safely by threads and processes.
//
// Every call sees all that any process has committed, and every change is durable and all or
// nothing. Failures are thrown as Error: CKR_USER_NOT_LOGGED_IN, CKR_TOKEN_WRITE_PROTECTED,
// CKR_DEVICE_MEMORY (a full disk), CKR_DEVICE_REMOVED (the file is gone), CKR_TOKEN_NOT_RECOGNIZED
// (no store, or a newer format) and CKR_DEVICE_ERROR (I/O, damage).
//
// Keep one Store per file in a process and do not open the file otherwise: closing any descriptor
// drops the process's locks. A forked child may go on using it, if no call was in progress.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "crypto/unlock_guard.hpp"
#include "store/audit_log.hpp"
#include "store/profile.hpp"
#include "store/record.hpp"

namespace qhsm::store {

class Engine;

// A PIN is any bytes; the caller sets rules for its length. For Role::recovery it is the recovery
// key as text, in which case, dashes and white space do not matter. `guard` is needed if the role's
// PIN was set with one, and is ignored for Role::recovery.
struct Credential {
  Role role = Role::user;
  ByteView pin;
  UnlockGuard* guard = nullptr;
};

struct NewStore {
  Profile profile;
  ByteView so_pin;
  std::optional<ByteView> user_pin;
  bool with_recovery_key = false;
  UnlockGuard* guard = nullptr;
  ByteView vault;
  std::optional<gid_t> group;  // Mode 0660 for this group, instead of 0600.
};

// Equal stamps mean that nothing has been committed in between. Never 0.
using Stamp = std::uint64_t;

struct Status {
  Stamp stamp = 0;
  // Empty also once another process has changed this role's PIN or re-initialised the store.
  std::optional<Role> role;
};

struct Damage {
  RecordId record = kUnknownRecord;  // If it concerns one record whose id is known.
  std::string what;
};

struct CheckReport {
  std::size_t intact_records = 0;
  std::vector<Damage> damage;
};

// Reads see this transaction's own changes. Without a login, only public records that have no
// secret and were written without a login can be written or erased.
class Transaction {
 public:
  explicit Transaction(Engine& engine) : engine_(engine) {}

  std::optional<Record> read(RecordId id);
  Found find(std::span<const Bytes> terms);
  RecordId insert(const Content& content);
  // Both throw CKR_OBJECT_HANDLE_INVALID if there is no such record.
  void update(RecordId id, const Content& content);
  void erase(RecordId id);
  // Needs a login. Thousands of events may share one transaction.
  void audit(const AuditEvent& event);

 private:
  Engine& engine_;
};

class Store {
 public:
  // The file appears whole or not at all, and never replaces another. Returns the recovery key as
  // text, if one was asked for.
  static SecretBytes create(const std::filesystem::path& path, const NewStore& wanted);
  // Reads only the header.
  explicit Store(const std::filesystem::path& path);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  const std::filesystem::path& path() const;
  // The file or its folder cannot be written. It notices a change within 0.1 s.
  bool read_only() const;
  Header header();

  // At most one small read, and no lock. While it equals the stamp from a refresh(), whatever was
  // read after that refresh() still holds. A file that another program replaces or deletes is
  // noticed within 0.1 s.
  Stamp change_stamp() const noexcept;
  // Catches up with other processes, their rotations included. Every other call does so too.
  Status refresh();

  // These throw CKR_PIN_INCORRECT, CKR_PIN_LOCKED or CKR_USER_PIN_NOT_INITIALIZED, and count wrong
  // tries. A login replaces any earlier one, and rotates the master key if that is due.
  void login(const Credential& credential);
  void verify_pin(const Credential& credential);
  void logout() noexcept;
  // Needs no login, and leaves this Store's login as it is.
  void change_pin(const Credential& old, ByteView new_pin);
  // Needs the SO's PIN and no login. Erases all records and the user role, and ends all PIN logins.
  // The vault, the recovery key, the audit log and the rest of the profile stay.
  void reinitialise(const Credential& so, std::string_view label);

  // The rest of this group needs a login. Setting a PIN or recovery key needs the SO's or the
  // recovery key's, and resets the count of wrong tries if it is the user's PIN.
  void set_pin(Role role, ByteView pin, UnlockGuard* guard);
  SecretBytes replace_recovery_key();
  void rotate();
  void set_label(std::string_view label);
  void set_settings(const Settings& settings);
  // Puts every guarded role under `guard`, with its PIN unchanged, and replaces the settings.
  void reseal(ByteView backend_settings, UnlockGuard& guard);
  SecretBytes load_vault();
  void save_vault(ByteView state);

  // Before login these see only public records. A damaged record throws CKR_DEVICE_ERROR.
  std::optional<Record> read(RecordId id);
  // From memory: whether a copy that was read earlier is still current.
  std::optional<std::uint64_t> revision(RecordId id);
  // From memory: the records that have all of `terms`, so with none, every record. The work follows
  // the rarest term.
  Found find(std::span<const Bytes> terms);
  // Commits when `body` returns, and rolls back if it throws. Other threads and writers wait
  // meanwhile. `body` may call this Store's reading methods, but none that writes.
  void write(const std::function<void(Transaction&)>& body);

  // Gives `visit` the events from number `from` on, oldest first, and verifies the whole chain.
  AuditVerdict read_audit_log(std::uint64_t from,
                              const std::function<void(const AuditEntry&)>& visit);

  // Reads everything. Before login it can only check the file's structure and public checksums.
  CheckReport check();
  // Needs a login. Replaces the file with one that holds every record that still decrypts, keeps
  // the damaged one as `keep_as`, and returns the damage.
  CheckReport salvage(const std::filesystem::path& keep_as);
  // Needs a login. Writes a new 0600 file, encrypted but for the header, that opens with the PINs
  // of this moment. Refuses a damaged store.
  void backup(const std::filesystem::path& file);
  // Unauthenticated: for choosing the path and the guard.
  static Header backup_header(const std::filesystem::path& file);
  // Verifies the whole backup. The store appears as with create().
  static void restore(const std::filesystem::path& file, const std::filesystem::path& path,
                      const Credential& credential, std::optional<gid_t> group = {});

  // With no group, makes the file its owner's alone. The folder's permissions are the caller's job.
  void share_with(std::optional<gid_t> group);
  // Deletes the file. Needs no login. Every process's next call gives CKR_DEVICE_REMOVED.
  void destroy();

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace qhsm::store
