// What the hedge draws on. Use hedge.hpp, not this.
#pragma once

#include <array>
#include <cstdint>

namespace qhsm {

struct Entropy {
  std::array<std::uint8_t, 32> kernel;
  std::array<std::uint64_t, 2> cpu;  // Zero if the CPU has no generator.
  std::uint64_t counter;
  std::uint64_t process_and_thread;
  std::uint64_t wall_clock;
  std::uint64_t boot_clock;
};

// This is alone in its object file, so a test program freezes every source by defining its own.
// The shipped code has no switch that does so.
void gather_entropy(Entropy& entropy);

}  // namespace qhsm
