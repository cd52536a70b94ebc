#include "support/temp_dir.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace qhsm::test {

TempDir::TempDir() : owner_(getpid()) {
  std::string pattern = std::filesystem::temp_directory_path() / "qhsm-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  if (getpid() == owner_) std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const std::string& path, std::string_view content) {
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}

}  // namespace qhsm::test
