// The framing of a backup: a magic string, a format number, and frames that each start with a size.
#pragma once

#include <cstdio>

#include "base/bytes.hpp"
#include "store/files.hpp"

namespace qhsm::store {

using Stream = Owned<std::FILE, std::fclose>;

class BackupWriter {
 public:
  explicit BackupWriter(const std::filesystem::path& path);

  void write_frame(ByteView frame);
  // Until this, there is no file at the path. It never replaces one.
  void publish();

 private:
  void write(ByteView bytes);

  std::filesystem::path path_;
  PendingFile file_;
  Stream stream_;
};

// Its errors name the file and what is wrong with it.
class BackupReader {
 public:
  explicit BackupReader(const std::filesystem::path& path);

  Bytes read_frame();
  void require_end();
  [[noreturn]] void fail_damaged(std::string_view how) const;

 private:
  bool try_read(MutableBytes out);
  void read(MutableBytes out);
  std::uint64_t read_number();

  std::filesystem::path path_;
  Stream stream_;
};

}  // namespace qhsm::store
