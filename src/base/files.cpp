#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>

#include "base/pending_file.hpp"

namespace qhsm {
namespace {

void write_all(int fd, ByteView content, const std::string& path) {
  while (!content.empty()) {
    const ssize_t count = write(fd, content.data(), content.size());
    if (count < 0 && errno != EINTR) fail_on("write", path);
    if (count > 0) content = content.subspan(static_cast<std::size_t>(count));
  }
}

mode_t mode_for(Readers readers) {
  if (readers == Readers::owner) return 0600;
  const mode_t mask = umask(0077);
  umask(mask);
  return 0666 & ~mask;
}

}  // namespace

SecretBytes read_file(const std::string& path, std::size_t limit) {
  const FileDescriptor file(path == "-" ? dup(STDIN_FILENO)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_on("read", path);
  SecretBytes content;
  std::size_t size = 0;
  while (size <= limit) {
    if (size == content.size()) content.resize(std::min(2 * size + 4096, limit + 1));
    const MutableBytes room = content.expose_for_write().subspan(size);
    const ssize_t count = read(file.get(), room.data(), room.size());
    if (count < 0 && errno != EINTR) fail_on("read", path);
    if (count > 0) size += static_cast<std::size_t>(count);
    if (count == 0) {
      content.resize(size);
      return content;
    }
  }
  throw std::runtime_error(
      fmt::format("{} is larger than {} bytes, the limit for this kind of file", path, limit));
}

void require_absent(const std::string& path) {
  struct stat status{};
  if (path != "-" && lstat(path.c_str(), &status) == 0) {
    throw std::runtime_error(path + " already exists; choose another name or remove it");
  }
}

void write_file(const std::string& path, ByteView content, Readers readers, Existing existing) {
  if (path == "-") {
    std::fflush(stdout);
    return write_all(STDOUT_FILENO, content, "to standard output");
  }
  if (existing == Existing::refuse) require_absent(path);
  PendingFile file(path);
  write_all(file.fd(), content, path);
  if (fchmod(file.fd(), mode_for(readers)) != 0) fail_on("write", path);
  existing == Existing::refuse ? file.publish() : file.replace_target();
}

SecretBytes plain_text(ByteView content, const std::string& path) {
  std::string_view text = text_of(content);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw std::runtime_error(path + " is saved as UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  SecretBytes plain(text.size());
  std::size_t size = 0;
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') {
      plain.expose_for_write()[size++] = static_cast<std::uint8_t>(c == '\r' ? '\n' : c);
    }
    previous = c;
  }
  plain.resize(size);
  return plain;
}

}  // namespace qhsm
