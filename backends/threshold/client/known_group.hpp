// The generations of one group that this process has accepted.
#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>

#include "threshold/wire/history.hpp"

namespace qhsm::client {

using HistoryPtr = std::shared_ptr<const wire::History>;

// Any number of threads may use one.
class KnownGroup {
 public:
  // `path` is a copy of the group file. It needs no trust, since it can only extend `pinned`.
  explicit KnownGroup(wire::History pinned, std::string path = {});

  HistoryPtr history() const;
  std::uint64_t generation() const { return generation_; }

  // Throws as History::extend does.
  void extend(std::span<const wire::GroupFile> files);
  // The same from the file, if that has changed; trouble is only logged. It is the one way to find
  // a group none of whose known nodes is left.
  void reread();
  // Writes the history to the file, unless that is as new. Throws if it cannot.
  void write_back() const;

 private:
  const std::string path_;
  mutable std::mutex mutex_;
  HistoryPtr history_;
  std::atomic<std::uint64_t> generation_;
  std::pair<std::filesystem::file_time_type, std::uintmax_t> last_read_;
};

}  // namespace qhsm::client
