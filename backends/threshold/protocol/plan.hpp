// Choosing n, k and the epoch, after section 6 of Pattuk et al., "Preventing Cryptographic Key
// Leakage in Cloud Virtual Machines" (HERMES). An attacker works on all nodes at once and
// independently, takes an exponentially distributed time for each share, and starts afresh each
// epoch. Times are in seconds unless named otherwise.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace qhsm::threshold {

struct GroupShape {
  unsigned n = 0;
  unsigned k = 0;

  bool operator==(const GroupShape&) const = default;
};

// The chance that k or more shares fall within one epoch, and within some epoch of a year.
double risk_per_epoch(GroupShape shape, double epoch, double attack_time);
double risk_per_year(GroupShape shape, double epoch, double attack_time);

// Milliseconds: constant + per_node n + per_signer k + per_ratio n / k.
struct LatencyModel {
  double constant = 0;
  double per_node = 0;
  double per_signer = 0;
  double per_ratio = 0;

  double operator()(GroupShape shape) const;
};

struct LatencySample {
  GroupShape shape;
  double milliseconds = 0;
};
// By least squares. Empty if the shapes are too few or too alike to fix all four coefficients.
std::optional<LatencyModel> fit_latency(std::span<const LatencySample> samples);

// The shortest whole epoch in which refreshing takes at most 3% of one core of each node, given the
// time of one exponentiation with a share.
double shortest_epoch(GroupShape shape, unsigned keys, double share_milliseconds);

struct PlanLimits {
  unsigned most_nodes = 16;
  double latency_milliseconds = std::numeric_limits<double>::infinity();
  unsigned spare_nodes = 0;  // That may be down while keys stay usable.
  bool ecdsa = false;
  double attack_time = 0;
  bool survival = false;  // n >= 2k-1, so that k-1 cheaters cannot destroy a key.
};

// The shape with the least risk per year, if any meets the limits. `epoch_of` gives each shape's.
std::optional<GroupShape> recommend(const PlanLimits& limits, const LatencyModel& latency,
                                    const std::function<double(GroupShape)>& epoch_of);

}  // namespace qhsm::threshold
