// Times threshold RSA in one process with a throwaway key, for the planner.
#pragma once

#include "crypto/keys.hpp"
#include "threshold/protocol/plan.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

struct TrialTimes {
  double share_milliseconds = 0;  // One node's exponentiation.
  // For each of several shapes: a node's exponentiation and the client's combination.
  std::vector<LatencySample> samples;
};

TrialTimes time_rsa(const KeyPair& pair, const std::function<double()>& milliseconds,
                    Random random);

}  // namespace qhsm::threshold
