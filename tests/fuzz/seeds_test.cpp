// In a build without libFuzzer: keeps the seeds valid, and tries a few hundred mutations of them.
#include <gtest/gtest.h>

#include <random>

#include "fuzz/targets.hpp"

namespace qhsm::fuzz {
namespace {

TEST(FuzzTargets, AcceptTheirSeedsAndSurviveMutations) {
  std::mt19937 random(7);
  for (const auto& [name, target] : kTargets) {
    const std::vector<Bytes> seeds = target->seeds();
    ASSERT_FALSE(seeds.empty()) << name;
    for (const Bytes& seed : seeds) {
      EXPECT_NO_THROW(target->run(seed)) << name << " " << to_hex(seed);
    }
    for (int round = 0; round < 200; ++round) {
      Bytes input = seeds[random() % seeds.size()];
      input[random() % input.size()] ^= 1U << (random() % 8);
      if (round % 8 == 0) input.resize(random() % input.size());
      accepts(*target, input);
    }
  }
}

}  // namespace
}  // namespace qhsm::fuzz
