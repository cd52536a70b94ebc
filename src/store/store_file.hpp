// The file behind a path, and transactions on it, across forks and the file's replacement.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

#include "store/sqlite.hpp"

namespace qhsm::store {

enum class Access { read, write, write_if_idle };

// Only path(), read_only() and stamp() may be called from several threads at once.
class StoreFile {
 public:
  explicit StoreFile(std::filesystem::path path);
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile();

  const std::filesystem::path& path() const { return path_; }
  // As it was at most 0.1 s ago, in this process. A write asks afresh.
  bool read_only() const;

  // SQLite's count of commits in the low half. The high half changes if the file is another one.
  std::uint64_t stamp() const noexcept;
  static bool same_file(std::uint64_t a, std::uint64_t b) { return a >> 32 == b >> 32; }
  static std::uint64_t after_commit(std::uint64_t stamp);

  // Takes the lock, and returns the stamp of what the transaction sees.
  std::uint64_t begin(Access access);
  Connection& connection() { return *connection_; }
  void commit();
  // Rolls back what has not been committed.
  void end() noexcept;
  // The next transaction takes nothing from a cache.
  void reopen() { opening_.fetch_or(1); }

  // These three are for use inside a write transaction.
  void share_with(std::optional<gid_t> group);
  void remove();
  // Puts the file that `fill` makes at the given path in this one's place, with the same owner.
  void replace(const std::function<void(const std::filesystem::path&)>& fill,
               const std::filesystem::path& keep_as);

 private:
  bool may_write() const;
  bool is_open_file(const struct stat& status) const noexcept;
  bool still_at_path() const noexcept;
  std::uint32_t commit_count() const noexcept;
  void disconnect() noexcept;
  void open_descriptor();
  void connect(Access access);
  bool wait_for_lock(int earlier_waits) noexcept;
  void lock(Access access);
  void prepare_journal();
  void retire(const std::function<void()>& take_away);

  std::filesystem::path path_;
  std::filesystem::path real_path_;
  std::filesystem::path folder_;
  std::filesystem::path journal_;

  // What stamp() reads. The descriptor keeps its number when the file is replaced.
  std::atomic<int> fd_ = -1;
  std::atomic<dev_t> device_ = 0;
  std::atomic<ino_t> inode_ = 0;
  // Odd when the file must be opened again, which makes it the next even number.
  mutable std::atomic<std::uint32_t> opening_ = 1;
  mutable std::atomic<std::chrono::nanoseconds> next_look_{};

  mutable std::atomic<bool> read_only_ = false;
  mutable std::atomic<std::chrono::nanoseconds> read_only_until_{};
  mutable std::atomic<std::uint64_t> read_only_in_ = 0;  // A fork generation.

  std::unique_ptr<Connection> connection_;
  std::uint64_t connected_in_ = 0;  // A fork generation.
  std::optional<std::uint64_t> checked_schema_;
  std::chrono::steady_clock::duration patience_{};
  std::chrono::steady_clock::time_point waiting_since_;
  bool made_journal_ = false;
};

}  // namespace qhsm::store
