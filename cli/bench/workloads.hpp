// What can be timed. Each step is what a consumer does once: Init and the operation, on a token
// key and a new message.
#pragma once

#include <functional>

#include "bench/subject.hpp"

namespace qhsm::cli::bench {

// Every object that a workload stores has the first label; the keys to search among, the second.
inline constexpr std::string_view kScratchLabel = "qhsm-bench-scratch";
inline constexpr std::string_view kFillerLabel = "qhsm-bench-filler";

// One thread's own.
struct Worker {
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;
  std::uint64_t serial = 0;  // Differs at each step.
  Bytes input = Bytes(16384);
  Bytes output = Bytes(16384 + 64);
};

using Step = std::function<void(Worker&)>;

struct Workload {
  std::string name;
  std::function<Step(Subject&)> prepare;
  bool restarts = false;  // It ends every session, so it runs on one thread.
};

std::vector<Workload> workloads();

// Stores filler keys until there are `count`: AES keys, or P-256 private keys.
void fill(Subject& subject, std::size_t count, bool private_keys);

}  // namespace qhsm::cli::bench
