#include "threshold/protocol/plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "threshold/protocol/membership.hpp"

namespace qhsm::threshold {
namespace {

constexpr double kYear = 365 * 24 * 3600;
constexpr double kRefreshShare = 0.03;

std::array<double, 4> terms_of(GroupShape shape) {
  const double n = shape.n, k = shape.k;
  return {1, n, k, n / k};
}

// The number of epochs in a year times -log(1 - risk). It orders shapes as the yearly risk does,
// and still tells them apart where that has rounded to 1.
double yearly_hazard(GroupShape shape, double epoch, double attack_time) {
  return -std::log1p(-risk_per_epoch(shape, epoch, attack_time)) * kYear / epoch;
}

}  // namespace

double risk_per_epoch(GroupShape shape, double epoch, double attack_time) {
  const double falls = -std::expm1(-epoch / attack_time);
  const double stands = std::exp(-epoch / attack_time);
  double risk = 0;
  double ways = 1;
  for (unsigned i = shape.n; i >= shape.k && i > 0; --i) {
    risk += ways * std::pow(falls, i) * std::pow(stands, shape.n - i);
    ways *= static_cast<double>(i) / (shape.n - i + 1);
  }
  return std::min(risk, 1.0);
}

double risk_per_year(GroupShape shape, double epoch, double attack_time) {
  return -std::expm1(-yearly_hazard(shape, epoch, attack_time));
}

double LatencyModel::operator()(GroupShape shape) const {
  const auto [one, n, k, ratio] = terms_of(shape);
  return constant * one + per_node * n + per_signer * k + per_ratio * ratio;
}

std::optional<LatencyModel> fit_latency(std::span<const LatencySample> samples) {
  // The normal equations, which are positive definite and so need no pivoting.
  std::array<std::array<double, 5>, 4> rows{};
  for (const LatencySample& sample : samples) {
    const std::array<double, 4> terms = terms_of(sample.shape);
    for (std::size_t i = 0; i < 4; ++i) {
      for (std::size_t j = 0; j < 4; ++j) rows[i][j] += terms[i] * terms[j];
      rows[i][4] += terms[i] * sample.milliseconds;
    }
  }
  for (std::size_t i = 0; i < 4; ++i) {
    const double pivot = rows[i][i];
    if (pivot < 1e-7) return std::nullopt;
    for (double& cell : rows[i]) cell /= pivot;
    for (std::size_t other = 0; other < 4; ++other) {
      const double factor = other == i ? 0 : rows[other][i];
      for (std::size_t j = 0; j < 5; ++j) rows[other][j] -= factor * rows[i][j];
    }
  }
  return LatencyModel{rows[0][4], rows[1][4], rows[2][4], rows[3][4]};
}

double shortest_epoch(GroupShape shape, unsigned keys, double share_milliseconds) {
  // A node commits to k-1 coefficients and checks n dealt values.
  const double seconds = keys * (shape.k - 1.0 + shape.n) * share_milliseconds / 1000;
  return std::max(1.0, std::ceil(seconds / kRefreshShare));
}

std::optional<GroupShape> recommend(const PlanLimits& limits, const LatencyModel& latency,
                                    const std::function<double(GroupShape)>& epoch_of) {
  std::optional<GroupShape> best;
  double least = 0;
  for (unsigned n = 2; n <= std::min(limits.most_nodes, kMaxNodes); ++n) {
    for (unsigned k = 2; k <= (limits.ecdsa ? kMaxEcdsaThreshold : n); ++k) {
      const GroupShape shape{n, k};
      const unsigned needed = limits.ecdsa ? 2 * k - 1 : k;
      if (needed + limits.spare_nodes > n || latency(shape) > limits.latency_milliseconds) continue;
      if (limits.survival && n < 2 * k - 1) continue;
      const double hazard = yearly_hazard(shape, epoch_of(shape), limits.attack_time);
      if (!best || hazard < least) {
        best = shape;
        least = hazard;
      }
    }
  }
  return best;
}

}  // namespace qhsm::threshold
