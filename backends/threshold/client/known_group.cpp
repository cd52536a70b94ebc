#include "threshold/client/known_group.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "threshold/client/files.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::client {

KnownGroup::KnownGroup(wire::History pinned, std::string path)
    : path_(std::move(path)),
      history_(std::make_shared<const wire::History>(std::move(pinned))),
      generation_(history_->generation()) {}

HistoryPtr KnownGroup::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

void KnownGroup::extend(std::span<const wire::GroupFile> files) {
  const std::lock_guard lock(mutex_);
  wire::History longer = *history_;
  if (!longer.extend(files)) return;
  history_ = std::make_shared<const wire::History>(std::move(longer));
  generation_ = history_->generation();
}

void KnownGroup::reread() {
  std::error_code missing;
  const std::pair stamp{std::filesystem::last_write_time(path_, missing),
                        std::filesystem::file_size(path_, missing)};
  if (missing) return;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(last_read_, stamp) == stamp) return;
  }
  try {
    extend(read_group_files(path_));
  } catch (const std::runtime_error& error) {
    log(Severity::warning, fmt::format("{} is ignored: {}", path_, error.what()));
  }
}

void KnownGroup::write_back() const {
  const std::vector<wire::GroupFile> files = history()->files_after(0);
  if (read_group_files(path_).size() >= files.size()) return;
  write_file(std::filesystem::canonical(path_), bytes_of(wire::format_group(files)),
             Readers::everyone, Existing::replace);
}

}  // namespace qhsm::client
