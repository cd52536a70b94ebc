#include "store/store_file.hpp"

#include <endian.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "base/clock.hpp"
#include "base/fork.hpp"
#include "store/files.hpp"
#include "store/schema.hpp"

namespace qhsm::store {
namespace {

using namespace std::chrono_literals;

// Offsets in SQLite's file header.
constexpr off_t kJournalModeAt = 18;
constexpr off_t kCommitCountAt = 24;

// Whoever shares the folder can put a link or a pipe in a file's place at any moment.
constexpr int kOpenSafely = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

constexpr auto kLookEvery = 90ms;

// Long enough for another process to rotate or back up a very large store.
constexpr auto kPatience = 60s;
constexpr auto kIdlePatience = 20ms;

// Reading the count of commits is a system call, which costs as much as a short operation. So a
// thread trusts its reading for this long, and a writer waits as long before it reports success.
constexpr auto kLease = 30us;

struct Lease {
  const StoreFile* file = nullptr;
  std::uint64_t stamp = 0;
  std::chrono::nanoseconds taken{};

  // Never under a clock that stands still or has gone back, as with faketime.
  bool holds_at(std::chrono::nanoseconds now) const { return taken < now && now < taken + kLease; }
};
constinit thread_local Lease this_threads_lease;

// The shortest sleep would take three times as long.
void outlast_leases() {
  constexpr int kMoreReadingsThanFitInALease = 30000;
  const auto until = read_clock(CLOCK_MONOTONIC) + kLease;
  for (int i = 0; i < kMoreReadingsThanFitInALease; ++i) {
    if (read_clock(CLOCK_MONOTONIC) >= until) return;
  }
}

[[noreturn]] void refuse(CK_RV rv, const std::filesystem::path& path, std::string_view why) {
  throw Error(rv, fmt::format("{}: {}", path.native(), why));
}

// Merely reading a database in WAL mode would make files beside it.
void refuse_wal(int fd, const std::filesystem::path& path) {
  std::array<std::uint8_t, 2> versions{};
  if (::pread(fd, versions.data(), 2, kJournalModeAt) == 2 &&
      (versions[0] > 1 || versions[1] > 1)) {
    refuse(CKR_TOKEN_NOT_RECOGNIZED, path, "this is not a qhsm token that this release can read");
  }
}

// SQLite would wait for ever on a pipe, and would delete any file that a journal names as its
// super-journal. We never write one of those; it ends with the journal's magic number.
void refuse_foreign_journal(const std::filesystem::path& journal) {
  constexpr std::array<std::uint8_t, 8> kMagic = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
  struct stat status{};
  if (::lstat(journal.c_str(), &status) != 0) return;
  std::array<std::uint8_t, 8> tail{};
  if (S_ISREG(status.st_mode)) {
    const FileDescriptor fd(::open(journal.c_str(), O_RDONLY | kOpenSafely));
    if (::pread(fd.get(), tail.data(), tail.size(), status.st_size - 8) != 8) return;
    if (tail != kMagic) return;
  }
  refuse(CKR_DEVICE_ERROR, journal, "qhsm did not write this file; move it away");
}

}  // namespace

StoreFile::StoreFile(std::filesystem::path path)
    : path_(std::move(path)),
      real_path_(in_real_folder(path_)),
      folder_(real_path_.parent_path()),
      journal_(journal_of(real_path_)) {}

StoreFile::~StoreFile() {
  disconnect();
  if (fd_ >= 0) ::close(fd_);
}

bool StoreFile::may_write() const {
  return ::faccessat(AT_FDCWD, real_path_.c_str(), W_OK, AT_EACCESS) == 0 &&
         ::faccessat(AT_FDCWD, folder_.c_str(), W_OK, AT_EACCESS) == 0;
}

bool StoreFile::read_only() const {
  const auto now = coarse_now();
  if (now >= read_only_until_.load() || read_only_in_ != fork_generation()) {
    read_only_ = !may_write();
    read_only_in_ = fork_generation();
    read_only_until_ = now + kLookEvery;
  }
  return read_only_;
}

bool StoreFile::is_open_file(const struct stat& status) const noexcept {
  return status.st_dev == device_ && status.st_ino == inode_;
}

// A process that has dropped the right to look goes on with the file it has.
bool StoreFile::still_at_path() const noexcept {
  struct stat status{};
  return ::lstat(real_path_.c_str(), &status) == 0 ? is_open_file(status) : errno == EACCES;
}

std::uint32_t StoreFile::commit_count() const noexcept {
  std::uint32_t count = 0;
  return ::pread(fd_, &count, sizeof count, kCommitCountAt) == sizeof count ? be32toh(count) : 0;
}

std::uint64_t StoreFile::stamp() const noexcept {
  const auto now = read_clock(CLOCK_MONOTONIC);
  Lease& lease = this_threads_lease;
  if (lease.file == this && lease.holds_at(now) && lease.stamp >> 32 == opening_) {
    return lease.stamp;
  }
  if (now >= next_look_.load(std::memory_order_relaxed)) {
    if (!still_at_path()) opening_.fetch_or(1);
    next_look_ = now + kLookEvery;
  }
  // In this order, a new file's count is never paired with the old file's opening.
  const std::uint32_t count = commit_count();
  lease = {this, std::uint64_t{opening_} << 32 | count, now};
  return lease.stamp;
}

std::uint64_t StoreFile::after_commit(std::uint64_t stamp) {
  return stamp >> 32 << 32 | static_cast<std::uint32_t>(stamp + 1);
}

void StoreFile::disconnect() noexcept {
  struct stat status{};
  if (fd_ >= 0 && (::fstat(fd_, &status) != 0 || !is_open_file(status))) {
    // The host has closed every descriptor, as daemons do. The numbers are no longer ours to close.
    fd_ = -1;
    [[maybe_unused]] const Connection* abandoned = connection_.release();
    reopen();
  }
  connection_.reset();
}

void StoreFile::open_descriptor() {
  FileDescriptor fresh(::open(real_path_.c_str(), O_RDONLY | kOpenSafely));
  if (!fresh && errno == ELOOP) {
    refuse(CKR_TOKEN_NOT_RECOGNIZED, path_, "this is a symbolic link; link to its folder instead");
  }
  if (!fresh && errno == ENOENT) refuse(CKR_DEVICE_REMOVED, path_, "there is no such token file");
  struct stat status{};
  if (!fresh || ::fstat(fresh.get(), &status) != 0) fail_on("open", path_);
  if (!S_ISREG(status.st_mode)) refuse(CKR_TOKEN_NOT_RECOGNIZED, path_, "this is not a file");
  if (fd_ < 0) {
    fd_ = fresh.release();
  } else if (::dup3(fresh.get(), fd_, O_CLOEXEC) < 0) {
    fail_on("open", path_);
  }
  device_ = status.st_dev;
  inode_ = status.st_ino;
  ++opening_;
}

void StoreFile::connect(Access access) {
  if (!still_at_path()) reopen();
  if (connection_ && (opening_ % 2 != 0 || connected_in_ != fork_generation() ||
                      (access != Access::read && connection_->read_only()))) {
    disconnect();
  }
  if (opening_ % 2 != 0) open_descriptor();
  if (access != Access::read && !may_write()) {
    refuse(CKR_TOKEN_WRITE_PROTECTED, path_, "the file or its folder cannot be written");
  }
  refuse_foreign_journal(journal_);
  if (connection_) return;
  refuse_wal(fd_, path_);
  auto fresh = std::make_unique<Connection>(real_path_, [this](int n) { return wait_for_lock(n); });
  migrate(*fresh);
  connection_ = std::move(fresh);
  connected_in_ = fork_generation();
  checked_schema_.reset();
}

// SQLite's own handler backs off to 100 ms, at which a busy writer starves everyone else.
bool StoreFile::wait_for_lock(int earlier_waits) noexcept {
  const auto now = std::chrono::steady_clock::now();
  if (earlier_waits == 0) waiting_since_ = now;
  if (now - waiting_since_ > patience_) return false;
  const long jitter = static_cast<long>(now.time_since_epoch().count() % 1'000'000);
  const timespec pause{0, earlier_waits < 8 ? jitter / 4 : 250'000 + 2 * jitter};
  ::nanosleep(&pause, nullptr);
  // Going on with a replaced file would mistake its successor's journal for its own.
  return still_at_path();
}

void StoreFile::lock(Access access) {
  connect(access);
  Query(*connection_, access == Access::read ? "BEGIN" : "BEGIN IMMEDIATE").next();
  const std::uint64_t schema = number_from(*connection_, "PRAGMA schema_version");
  if (schema != checked_schema_ || number_from(*connection_, "PRAGMA user_version") != kFormat) {
    require_current_schema(*connection_);
    checked_schema_ = schema;
  }
}

std::uint64_t StoreFile::begin(Access access) {
  patience_ = access == Access::write_if_idle ? kIdlePatience : kPatience;
  OnExit failed([this] { end(); });
  for (int attempt = 0;; ++attempt) {
    try {
      lock(access);
      if (still_at_path()) break;
    } catch (const Error&) {
      if (attempt > 0 || fd_ < 0 || still_at_path()) throw;
    }
    end();
  }
  if (access != Access::read) prepare_journal();
  failed.cancel();
  return std::uint64_t{opening_ & ~1U} << 32 | commit_count();
}

// SQLite gives a journal the file's mode but its writer's group, so after a crash the others who
// share the file could not undo the write. An empty journal counts as none, and SQLite adopts it.
void StoreFile::prepare_journal() {
  // With the write lock held, a journal that is still there is stale, and may be another user's.
  ::unlink(journal_.c_str());
  struct stat status{};
  if (::fstat(fd_, &status) != 0 || (status.st_mode & S_IWGRP) == 0) return;
  const FileDescriptor fd(::open(journal_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd) fail_on("create", journal_);
  made_journal_ = true;
  // An owner who is not in the group cannot do this, and must still be able to write.
  if (::fchown(fd.get(), static_cast<uid_t>(-1), status.st_gid) == 0) ::fchmod(fd.get(), 0660);
}

void StoreFile::commit() {
  Query(*connection_, "COMMIT").next();
  made_journal_ = false;
  outlast_leases();
}

void StoreFile::end() noexcept {
  const bool made_journal = std::exchange(made_journal_, false);
  if (!connection_ || connected_in_ != fork_generation() || !connection_->in_transaction()) return;
  struct stat status{};
  if (made_journal && ::lstat(journal_.c_str(), &status) == 0 && status.st_size == 0) {
    ::unlink(journal_.c_str());
  }
  connection_->roll_back();
  // Never keep a lock that would stop every other process.
  if (connection_->in_transaction()) disconnect();
}

void StoreFile::share_with(std::optional<gid_t> group) { set_access(fd_, path_, group); }

// Other processes watch the old file's count of commits, so raising it makes them look at the path.
void StoreFile::retire(const std::function<void()>& take_away) {
  const FileDescriptor old(::open(real_path_.c_str(), O_WRONLY | kOpenSafely));
  struct stat status{};
  if (!old || ::fstat(old.get(), &status) != 0) fail_on("open", path_);
  if (!is_open_file(status)) refuse(CKR_DEVICE_ERROR, path_, "the file has just been replaced");
  if (std::exchange(made_journal_, false)) ::unlink(journal_.c_str());
  take_away();
  reopen();
  const std::uint32_t count = htobe32(commit_count() + 1);
  if (::pwrite(old.get(), &count, sizeof count, kCommitCountAt) < 0) fail_on("write", path_);
  outlast_leases();
}

void StoreFile::remove() {
  retire([this] {
    if (::unlink(real_path_.c_str()) != 0) fail_on("delete", path_);
    sync_folder_of(real_path_);
  });
}

void StoreFile::replace(const std::function<void(const std::filesystem::path&)>& fill,
                        const std::filesystem::path& keep_as) {
  PendingFile successor(real_path_);
  struct stat status{};
  if (::fstat(fd_, &status) != 0 || ::fchown(successor.fd(), status.st_uid, status.st_gid) != 0 ||
      ::fchmod(successor.fd(), status.st_mode & 0777) != 0) {
    fail_on("keep the owner of", path_);
  }
  fill(successor.path());
  if (::link(real_path_.c_str(), keep_as.c_str()) != 0) fail_on("keep the old file as", keep_as);
  sync_folder_of(keep_as);
  retire([&] { successor.replace_target(); });
}

}  // namespace qhsm::store
