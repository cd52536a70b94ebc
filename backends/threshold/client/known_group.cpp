#include "threshold/client/known_group.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::client {
namespace {

constexpr std::size_t kMaxTextSize = 64 * kMiB;

}  // namespace

std::string read_text(const std::string& path) {
  return std::string(text_of(plain_text(read_file(path, kMaxTextSize).expose(), path).expose()));
}

std::vector<wire::GroupFile> read_group_files(const std::string& path) {
  const std::string text = read_text(path);
  return naming(path, [&] { return wire::parse_group(text); });
}

wire::History read_history(const std::string& path) {
  const std::vector<wire::GroupFile> files = read_group_files(path);
  return naming(path, [&] { return wire::History(files); });
}

KnownGroup::KnownGroup(wire::History pinned, std::string path)
    : path_(std::move(path)),
      history_(std::make_shared<const wire::History>(std::move(pinned))),
      generation_(history_->generation()) {}

HistoryPtr KnownGroup::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

bool KnownGroup::extend(std::span<const wire::GroupFile> files) {
  const std::lock_guard lock(mutex_);
  wire::History longer = *history_;
  if (!longer.extend(files)) return false;
  history_ = std::make_shared<const wire::History>(std::move(longer));
  generation_ = history_->generation();
  return true;
}

bool KnownGroup::reread() {
  std::error_code missing;
  const std::pair stamp{std::filesystem::last_write_time(path_, missing),
                        std::filesystem::file_size(path_, missing)};
  if (missing) return false;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(last_read_, stamp) == stamp) return false;
  }
  try {
    return extend(read_group_files(path_));
  } catch (const std::runtime_error& error) {
    log(Severity::warning, fmt::format("{} is ignored: {}", path_, error.what()));
    return false;
  }
}

void KnownGroup::write_back() const {
  const std::vector<wire::GroupFile> files = history()->files_after(0);
  if (read_group_files(path_).size() >= files.size()) return;
  write_file(std::filesystem::canonical(path_), bytes_of(wire::format_group(files)),
             Readers::everyone, Existing::replace);
}

}  // namespace qhsm::client
