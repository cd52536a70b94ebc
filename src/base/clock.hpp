#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace qhsm {

inline std::chrono::nanoseconds read_clock(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// Monotonic, and right to a few milliseconds. It is cheap enough to read in every call.
inline std::chrono::nanoseconds coarse_now() noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }

inline std::uint64_t unix_time_ms() noexcept {
  return static_cast<std::uint64_t>(read_clock(CLOCK_REALTIME) / std::chrono::milliseconds(1));
}

}  // namespace qhsm
