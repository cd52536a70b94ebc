// While it exists, every SQLite connection that the store opens in this process goes through it.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace qhsm::store::test {

enum class Step { write, truncate, sync, remove };

class FaultyDisk {
 public:
  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // Called before each step that changes the disk. A SQLite error code fails the step.
  std::function<int(Step)> before_step;
  // Like a disk that lies, it reports each sync as done and does none.
  bool ignores_syncs = false;

  // Copies the store at `path` and its journal to `copy`, as a power cut now might leave them: each
  // sector that was not synced is there or not, and so is a deletion that was not.
  void cut_power(const std::string& path, const std::string& copy, std::mt19937& random) const;
  bool has_unsynced_writes() const;

 private:
  friend struct FaultyVfs;

  struct Change {
    std::size_t offset;
    std::string bytes;  // Empty: the file is cut at `offset`.
  };
  struct File {
    std::string durable;
    std::vector<Change> unsynced;
    bool perhaps_deleted = false;
  };

  std::map<std::string, File> files_;
};

}  // namespace qhsm::store::test
