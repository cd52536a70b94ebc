// What is fuzzed. A target takes any bytes, and may refuse them with an exception; a crash, a
// sanitizer's report or a broken invariant is a finding. Seeds are made by our own encoders.
#pragma once

#include <cstdlib>
#include <map>
#include <stdexcept>

#include "base/bytes.hpp"

namespace qhsm::fuzz {

struct Target {
  void (*run)(ByteView input);
  std::vector<Bytes> (*seeds)();
};

extern const Target kRecords, kKeyEncodings, kKeyFiles, kSoftHsmFiles, kStoreFiles, kBackups,
    kMessages, kCeremonies, kGroupFiles, kTemplates, kParameters;

inline const std::map<std::string, const Target*> kTargets{
    {"records", &kRecords},        {"key-encodings", &kKeyEncodings},
    {"key-files", &kKeyFiles},     {"softhsm-files", &kSoftHsmFiles},
    {"stores", &kStoreFiles},      {"backups", &kBackups},
    {"messages", &kMessages},      {"ceremonies", &kCeremonies},
    {"group-files", &kGroupFiles}, {"templates", &kTemplates},
    {"parameters", &kParameters},
};

inline void invariant(bool holds) {
  if (!holds) std::abort();
}

inline bool accepts(const Target& target, ByteView input) try {
  target.run(input);
  return true;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace qhsm::fuzz
