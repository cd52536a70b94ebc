// Looking for secrets in the memory of another process.
#pragma once

#include <sys/types.h>

#include <memory_resource>
#include <unordered_map>

#include "crypto/keys.hpp"
#include "store/profile.hpp"

namespace qhsm::test {

// Every different page that a process has shown, and the step after which it first did.
class Dumps {
 public:
  Dumps();

  // All that the process can write, through /proc/PID/mem.
  void read_memory(pid_t process, const std::string& step);
  // A core dump, which includes the registers of every thread.
  void read_core(pid_t process);

  const auto& pages() const { return pages_; }

 private:
  void add(int file, std::uint64_t start, std::uint64_t end, const std::string& origin);

  std::pmr::monotonic_buffer_resource arena_{1 << 20};
  std::pmr::unordered_map<std::pmr::string, std::pmr::string> pages_{&arena_};
};

// Any eight bytes of a secret count as a find.
class Secrets {
 public:
  // In both byte orders, as an HMAC key, and in the digits of each modexp kernel.
  void add(const std::string& name, ByteView secret);
  // With the values that are derived from it in use.
  void add(const std::string& name, const KeyPair& pair);
  // The PIN, and every key that it leads to in the store at `path`.
  void add_store_keys(const std::string& path, store::Role role, ByteView pin);

  // One line for each secret and step, or empty.
  std::string found_in(const Dumps& dumps) const;

 private:
  void add_piece(std::uint64_t piece, const std::string& name);

  std::unordered_map<std::uint64_t, std::string> pieces_;
};

}  // namespace qhsm::test
