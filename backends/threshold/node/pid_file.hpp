#pragma once

#include <filesystem>

#include "base/owned.hpp"

namespace qhsm::node {

// Holds a node's folder for this process alone. Throws if another has it.
class PidFile {
 public:
  explicit PidFile(const std::filesystem::path& folder);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile();

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
};

}  // namespace qhsm::node
