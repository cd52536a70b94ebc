#include "faulty_disk.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "support/temp_dir.hpp"

namespace qhsm::store::test {

// SQLite's own VFS, with the methods that change the disk replaced.
struct FaultyVfs {
  static constexpr std::size_t kSector = 512;

  static inline FaultyDisk* disk = nullptr;
  static inline sqlite3_vfs* real = nullptr;
  static inline sqlite3_vfs vfs;
  // Journals and databases have different tables of methods.
  static inline std::map<const sqlite3_io_methods*, sqlite3_io_methods> wrapped;
  struct Open {
    std::string name;
    const sqlite3_io_methods* real;
  };
  static inline std::map<sqlite3_file*, Open> open_files;

  static int fault(Step step) { return disk->before_step ? disk->before_step(step) : SQLITE_OK; }
  static FaultyDisk::File& model(sqlite3_file* file) {
    return disk->files_[open_files.at(file).name];
  }

  static void apply(std::string& content, const FaultyDisk::Change& change) {
    const std::size_t end = change.offset + change.bytes.size();
    if (change.bytes.empty() || content.size() < end) content.resize(end);
    content.replace(change.offset, change.bytes.size(), change.bytes);
  }

  static int write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
    if (const int error = fault(Step::write)) return error;
    const std::string bytes(static_cast<const char*>(data), size);
    for (std::size_t done = 0; done < bytes.size();) {
      const std::size_t piece = kSector - (offset + done) % kSector;
      model(file).unsynced.push_back({offset + done, bytes.substr(done, piece)});
      done += piece;
    }
    return open_files.at(file).real->xWrite(file, data, size, offset);
  }

  static int truncate(sqlite3_file* file, sqlite3_int64 size) {
    if (const int error = fault(Step::truncate)) return error;
    model(file).unsynced.push_back({static_cast<std::size_t>(size), ""});
    return open_files.at(file).real->xTruncate(file, size);
  }

  // The real sync would only make the test slow.
  static int sync(sqlite3_file* file, int /*flags*/) {
    if (const int error = fault(Step::sync)) return error;
    if (disk->ignores_syncs) return SQLITE_OK;
    for (const auto& change : std::exchange(model(file).unsynced, {})) {
      apply(model(file).durable, change);
    }
    return SQLITE_OK;
  }

  static int remove(sqlite3_vfs* /*vfs*/, const char* name, int sync_folder) {
    if (const int error = fault(Step::remove)) return error;
    disk->files_[name].perhaps_deleted = true;
    const int status = real->xDelete(real, name, 0);
    if (sync_folder == 0) return status;
    if (const int error = fault(Step::sync)) return error;
    if (!disk->ignores_syncs) disk->files_.erase(name);
    return status;
  }

  static int open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* got) {
    const int status = real->xOpen(real, name, file, flags, got);
    if (status != SQLITE_OK) return status;
    open_files[file] = {name, file->pMethods};
    if (!disk->files_.contains(name) || disk->files_[name].perhaps_deleted) {
      disk->files_[name] = {qhsm::test::read_file(name)};
    }
    sqlite3_io_methods& methods = wrapped[file->pMethods] = *file->pMethods;
    methods.xWrite = write;
    methods.xTruncate = truncate;
    methods.xSync = sync;
    file->pMethods = &methods;
    return SQLITE_OK;
  }
};

FaultyDisk::FaultyDisk() {
  FaultyVfs::disk = this;
  FaultyVfs::real = sqlite3_vfs_find("unix");
  FaultyVfs::vfs = *FaultyVfs::real;
  FaultyVfs::vfs.xOpen = FaultyVfs::open;
  FaultyVfs::vfs.xDelete = FaultyVfs::remove;
  // Of two with one name, SQLite finds the default.
  sqlite3_vfs_register(&FaultyVfs::vfs, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&FaultyVfs::vfs);
  sqlite3_vfs_register(FaultyVfs::real, 1);
}

void FaultyDisk::cut_power(const std::string& path, const std::string& copy,
                           std::mt19937& random) const {
  for (const char* suffix : {"", "-journal"}) {
    std::filesystem::remove(copy + suffix);
    const auto found = files_.find(path + suffix);
    if (found == files_.end()) {
      std::error_code absent;
      std::filesystem::copy_file(path + suffix, copy + suffix, absent);
      continue;
    }
    const File& file = found->second;
    if (file.perhaps_deleted && random() % 2 == 0) continue;
    // Sometimes none of the sectors, and sometimes all.
    const auto quarters_kept = random() % 5;
    std::string content = file.durable;
    for (const Change& change : file.unsynced) {
      if (random() % 4 < quarters_kept) FaultyVfs::apply(content, change);
    }
    qhsm::test::write_file(copy + suffix, content);
  }
}

bool FaultyDisk::has_unsynced_writes() const {
  return std::ranges::any_of(files_, [](const auto& named) {
    return !named.second.unsynced.empty() || named.second.perhaps_deleted;
  });
}

}  // namespace qhsm::store::test
