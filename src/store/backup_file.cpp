#include "store/backup_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.hpp"
#include "store/cipher.hpp"
#include "store/record.hpp"

namespace qhsm::store {
namespace {

constexpr std::string_view kMagic = "qhsm-backup\n";
constexpr std::uint64_t kBackupFormat = 1;
constexpr std::size_t kMaxFrame = kMaxRecordSize + 4096;

}  // namespace

BackupWriter::BackupWriter(const std::filesystem::path& path)
    : path_(path), file_(path), stream_(::fdopen(::fcntl(file_.fd(), F_DUPFD_CLOEXEC, 0), "wb")) {
  if (!stream_) fail_on("write", path_);
  write(bytes_of(kMagic));
  write(big_endian(kBackupFormat));
}

void BackupWriter::write(ByteView bytes) {
  if (std::fwrite(bytes.data(), bytes.size(), 1, stream_.get()) != 1) fail_on("write", path_);
}

void BackupWriter::write_frame(ByteView frame) {
  write(big_endian(frame.size()));
  write(frame);
}

void BackupWriter::publish() {
  if (std::fclose(stream_.release()) != 0) fail_on("write", path_);
  file_.publish();
}

BackupReader::BackupReader(const std::filesystem::path& path)
    : path_(path), stream_(std::fopen(path.c_str(), "rbe")) {
  if (!stream_) fail_on("read", path_);
  Bytes magic(kMagic.size());
  if (!try_read(magic) || text_of(magic) != kMagic) {
    throw Error(CKR_TOKEN_NOT_RECOGNIZED,
                fmt::format("{} is not a backup made by `qhsm token backup`", path_.native()));
  }
  if (const std::uint64_t format = read_number(); format != kBackupFormat) {
    throw Error(CKR_TOKEN_NOT_RECOGNIZED,
                fmt::format("{} has format {}, and this release reads format {}; use a newer qhsm",
                            path_.native(), format, kBackupFormat));
  }
}

bool BackupReader::try_read(MutableBytes out) {
  if (std::fread(out.data(), out.size(), 1, stream_.get()) == 1) return true;
  if (std::ferror(stream_.get()) != 0) fail_on("read", path_);
  return false;
}

void BackupReader::read(MutableBytes out) {
  if (!try_read(out)) fail_damaged("it ends early");
}

std::uint64_t BackupReader::read_number() {
  std::array<std::uint8_t, 8> bytes{};
  read(bytes);
  return from_big_endian(bytes);
}

Bytes BackupReader::read_frame() {
  const std::uint64_t size = read_number();
  if (size == 0 || size > kMaxFrame) fail_damaged("a part has an impossible size");
  Bytes frame(size);
  read(frame);
  return frame;
}

void BackupReader::require_end() {
  std::array<std::uint8_t, 1> more{};
  if (try_read(more)) fail_damaged("something follows its end");
}

void BackupReader::fail_damaged(std::string_view how) const {
  throw Error(CKR_DEVICE_ERROR, fmt::format("the backup {} is damaged: {}", path_.native(), how));
}

}  // namespace qhsm::store
