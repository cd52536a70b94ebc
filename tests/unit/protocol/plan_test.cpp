// The figures are from tables 5 and 6 of the HERMES paper, whose epoch is 5 s.
#include "threshold/protocol/plan.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "threshold/protocol/trial.hpp"
#include "unit/protocol/operations.hpp"

namespace qhsm::threshold {
namespace {

constexpr LatencyModel kHermes{118, -18, 31, 7};

std::optional<GroupShape> best(const PlanLimits& limits) {
  return recommend(limits, kHermes, [](GroupShape) { return 5.0; });
}

// The paper keeps two digits, some rounded and some cut off.
void expect_risk(GroupShape shape, double attack_time, double printed) {
  const double unit = std::pow(10, std::floor(std::log10(printed)) - 1);
  EXPECT_NEAR(risk_per_epoch(shape, 5, attack_time), printed, unit) << shape.n << "," << shape.k;
}

TEST(Plan, ReproducesTable5) {
  struct Row {
    unsigned budget;
    GroupShape shape;
    double at_600, at_3600;
  };
  // The paper prints 3.7e-8 for (4, 3) at 3600 s; its formula gives 1.07e-8.
  for (const Row& row :
       {Row{1820, {2, 2}, 6.8e-5, 1.9e-6}, Row{3640, {4, 3}, 2.2e-6, 1.07e-8},
        Row{7280, {8, 5}, 2.1e-9, 2.8e-13}, Row{14560, {16, 10}, 1.1e-17, 2.1e-25}}) {
    expect_risk(row.shape, 600, row.at_600);
    expect_risk(row.shape, 3600, row.at_3600);
    // Its rounded coefficients put (2, 2) and (16, 10) at just over 151 ms, not under 150.
    for (const double attack_time : {600, 3600}) {
      EXPECT_EQ(best({row.budget / 910, 151.5, 0, false, attack_time}), row.shape);
    }
  }
  EXPECT_EQ(best({2, 150, 0, false, 600}), std::nullopt);
  EXPECT_NEAR(risk_per_year({8, 5}, 5, 3600), 1.8e-6, 0.05e-6);
}

TEST(Plan, ReproducesTable6) {
  struct Row {
    double latency;
    GroupShape shape;
    double at_600, at_3600;
  };
  for (const Row& row : {Row{50, {16, 6}, 2.4e-9, 5.6e-14}, Row{100, {16, 8}, 2.7e-13, 1.7e-19},
                         Row{151.5, {16, 10}, 1.1e-17, 2.1e-25}}) {
    expect_risk(row.shape, 600, row.at_600);
    expect_risk(row.shape, 3600, row.at_3600);
    for (const double attack_time : {600, 3600}) {
      EXPECT_EQ(best({16, row.latency, 0, false, attack_time}), row.shape);
    }
  }
  // At 200 ms the paper picks (16, 11) for 600 s, but (15, 11) is safer there too.
  expect_risk({16, 11}, 600, 5.4e-20);
  expect_risk({15, 11}, 3600, 4.9e-29);
  EXPECT_EQ(best({16, 200, 0, false, 600}), (GroupShape{15, 11}));
  EXPECT_EQ(best({16, 200, 0, false, 3600}), (GroupShape{15, 11}));
}

TEST(Plan, KeepsSpareNodesAndWhatEcdsaNeeds) {
  EXPECT_EQ(best({.most_nodes = 5, .spare_nodes = 1, .attack_time = 3600}), (GroupShape{5, 4}));
  EXPECT_EQ(best({.most_nodes = 5, .spare_nodes = 1, .ecdsa = true, .attack_time = 3600}),
            (GroupShape{4, 2}));
  EXPECT_EQ(best({.most_nodes = 6, .attack_time = 3600, .survival = true}), (GroupShape{5, 3}));
  EXPECT_EQ(best({.ecdsa = true, .attack_time = 3600}), (GroupShape{9, 5}));
  EXPECT_EQ(best({.most_nodes = 2, .spare_nodes = 1, .attack_time = 3600}), std::nullopt);
}

TEST(Plan, RisksStayBetweenZeroAndOne) {
  EXPECT_EQ(risk_per_epoch({16, 2}, 1e9, 1), 1);
  EXPECT_EQ(risk_per_year({16, 2}, 1e9, 1), 1);
  EXPECT_NEAR(risk_per_epoch({16, 16}, 1, 1e9) / 1e-144, 1, 1e-6);
  EXPECT_NEAR(risk_per_year({16, 16}, 1, 1e9) / 1e-144, 365 * 24 * 3600, 10);
}

TEST(Plan, TheEpochGrowsWithTheWorkOfARefresh) {
  EXPECT_EQ(shortest_epoch({3, 2}, 10, 0.5), 1);
  EXPECT_EQ(shortest_epoch({3, 2}, 1000, 0.5), 67);
}

TEST(Plan, FitsTheCoefficientsThatMadeTheSamples) {
  std::vector<LatencySample> samples;
  for (const GroupShape shape : {GroupShape{2, 2}, {3, 3}, {5, 5}, {10, 10}, {3, 2}, {7, 3}}) {
    EXPECT_FALSE(fit_latency(samples));
    samples.push_back({shape, kHermes(shape)});
  }
  const LatencyModel model = fit_latency(samples).value();
  EXPECT_NEAR(model.constant, 118, 1e-6);
  EXPECT_NEAR(model.per_node, -18, 1e-6);
  EXPECT_NEAR(model.per_signer, 31, 1e-6);
  EXPECT_NEAR(model.per_ratio, 7, 1e-6);
}

TEST(Plan, ATrialGivesEnoughSamplesForAModel) {
  double clock = 0;
  const TrialTimes times = time_rsa(test::rsa_key(), [&] { return ++clock; }, test::seeded_random);
  EXPECT_NEAR(times.share_milliseconds, 1, 1e-9);
  EXPECT_NEAR(fit_latency(times.samples).value()({7, 4}), 2, 1e-6);
}

}  // namespace
}  // namespace qhsm::threshold
