// `qhsm group plan`: which shape and epoch to choose.
#include <chrono>
#include <cmath>

#include "crypto/hedge.hpp"
#include "framework/output.hpp"
#include "group/commands.hpp"
#include "threshold/protocol/membership.hpp"
#include "threshold/protocol/trial.hpp"

namespace qhsm::cli {
namespace {

using threshold::GroupShape;
using threshold::LatencyModel;

constexpr double kLarge = 1e12;

// The numbers of a value such as "3,2,1.5", which has one for each of `names`.
Arguments fields_of(const std::string& name, const std::string& value,
                    const std::vector<std::string>& names) {
  Arguments fields;
  std::size_t start = 0;
  for (const std::string& field : names) {
    const std::size_t comma = value.find(',', start);
    if ((comma == std::string::npos) != (&field == &names.back())) {
      throw UsageError(name + " takes " + std::to_string(names.size()) +
                       " numbers with commas between them");
    }
    start = std::min(value.find_first_not_of(' ', start), value.size());
    fields.set(field, {value.substr(start, comma - start)});
    start = comma + 1;
  }
  return fields;
}

GroupShape shape_of(const Arguments& given, std::string_view nodes, std::string_view needed) {
  const auto n = static_cast<unsigned>(given.number(nodes, 2, threshold::kMaxNodes));
  return {n, static_cast<unsigned>(given.number(needed, 2, n))};
}

// Answers from the options where it can, and otherwise times this machine, once.
class Estimates {
 public:
  explicit Estimates(const Arguments& given) : given_(given) {}

  double epoch(GroupShape shape) {
    if (given_.has("--epoch")) return given_.real("--epoch", 1, kLarge);
    return threshold::shortest_epoch(shape,
                                     static_cast<unsigned>(given_.number("--keys", 1, 1'000'000)),
                                     measured().share_milliseconds);
  }

  bool latency_matters() const {
    return given_.has("--latency") || given_.has("--model") || given_.has("--sample") ||
           given_.has("--measure");
  }

  LatencyModel latency() {
    if (!latency_matters()) return {};
    if (given_.has("--model")) {
      if (given_.has("--sample")) throw UsageError("give --model or --sample, not both");
      const Arguments model =
          fields_of("--model", given_.text("--model"), {"C0", "C1", "C2", "C3"});
      const auto coefficient = [&](const char* name) { return model.real(name, -kLarge, kLarge); };
      return {coefficient("C0"), coefficient("C1"), coefficient("C2"), coefficient("C3")};
    }
    std::vector<threshold::LatencySample> samples;
    for (const std::string& text : given_.texts("--sample")) {
      const Arguments sample = fields_of("--sample", text, {"N", "K", "MS"});
      samples.push_back({shape_of(sample, "N", "K"), sample.real("MS", 0, kLarge)});
    }
    std::optional<LatencyModel> model =
        threshold::fit_latency(samples.empty() ? measured().samples : samples);
    if (!model) {
      throw UsageError("--sample needs at least four shapes that differ in N, in K and in N/K");
    }
    if (samples.empty()) model->constant += given_.real("--round-trip", 0, kLarge);
    return *model;
  }

 private:
  const threshold::TrialTimes& measured() {
    if (!measured_) {
      const auto bits = static_cast<unsigned>(given_.number("--bits", 1024, 4096));
      const auto now = [] {
        const auto time = std::chrono::steady_clock::now().time_since_epoch();
        return std::chrono::duration<double, std::milli>(time).count();
      };
      measured_ =
          threshold::time_rsa(generate_key_pair({{.exponent = {1, 0, 1}}, bits}), now, hedge);
    }
    return *measured_;
  }

  const Arguments& given_;
  std::optional<threshold::TrialTimes> measured_;
};

GroupShape choose_shape(const Arguments& given, Estimates& estimates, const LatencyModel& latency,
                        double attack_time) {
  threshold::PlanLimits limits{
      .spare_nodes = static_cast<unsigned>(given.number("--spare", 0, threshold::kMaxNodes - 2)),
      .ecdsa = given.has("--ecdsa"),
      .attack_time = attack_time,
      .survival = !given.has("--secrecy-only")};
  if (given.has("--nodes")) {
    limits.most_nodes = static_cast<unsigned>(given.number("--nodes", 2, threshold::kMaxNodes));
  }
  if (given.has("--budget")) {
    // The margin keeps 0.3 / 0.1 from rounding down to 2.
    const double affordable =
        given.real("--budget", 0, kLarge) / given.real("--node-cost", 1e-6, kLarge) + 1e-9;
    limits.most_nodes = static_cast<unsigned>(std::min<double>(limits.most_nodes, affordable));
  }
  if (given.has("--latency")) limits.latency_milliseconds = given.real("--latency", 0, kLarge);
  const std::optional<GroupShape> shape =
      threshold::recommend(limits, latency, [&](GroupShape each) { return estimates.epoch(each); });
  if (!shape) {
    throw std::runtime_error(
        "no group meets these limits; allow more nodes or more latency, or see --spare and "
        "--secrecy-only");
  }
  return *shape;
}

void plan(const Arguments& given) {
  const double attack_time = given.real("--attack-time", 1e-3, kLarge);
  Estimates estimates(given);
  const LatencyModel latency = estimates.latency();
  const auto [n, k] = given.has("--threshold")
                          ? shape_of(given, "--nodes", "--threshold")
                          : choose_shape(given, estimates, latency, attack_time);
  const double epoch = estimates.epoch({n, k});
  const bool ecdsa =
      threshold::Membership{.k = k, .nodes = std::vector<threshold::IdentityKey>(n)}.can_do_ecdsa();

  Record result{{"nodes", n},
                {"threshold", k},
                {"epoch_seconds", epoch},
                {"risk_per_epoch", threshold::risk_per_epoch({n, k}, epoch, attack_time)},
                {"risk_per_year", threshold::risk_per_year({n, k}, epoch, attack_time)},
                {"nodes_that_may_be_down", n - k},
                {"nodes_that_may_be_down_for_ecdsa", ecdsa ? Value(n - (2 * k - 1)) : Value()},
                {"cheaters_cannot_destroy_keys", n >= 2 * k - 1}};
  if (given.has("--node-cost")) {
    result.push_back({"cost", n * given.real("--node-cost", 0, kLarge)});
  }
  if (estimates.latency_matters()) {
    result.push_back({"latency_ms", latency({n, k})});
    result.push_back({"latency_model", List{latency.constant, latency.per_node, latency.per_signer,
                                            latency.per_ratio}});
  }
  print_record(given, result);
}

}  // namespace

Command plan_command() {
  return {
      .path = "group plan",
      .summary = "Recommend the nodes, threshold and epoch, or show the risk of a given choice",
      .parameters =
          {option("--attack-time", "SECONDS", "An attacker's mean time to take one node's share")
               .required(),
           option("--nodes", "N", "The number of nodes; without --threshold, the most allowed"),
           option("--threshold", "K", "Rate this shape and recommend none"),
           option("--epoch", "SECONDS",
                  "The time between refreshes; by default the shortest that is cheap"),
           option("--budget", "AMOUNT", "The most to spend on nodes; needs --node-cost"),
           option("--node-cost", "AMOUNT", "The cost of one node, in the budget's units"),
           option("--latency", "MS", "The longest that one RSA operation may take"),
           option("--spare", "N", "Nodes that may be down while keys stay usable").or_else("1"),
           flag("--secrecy-only",
                "Also consider shapes in which K-1 failed or cheating nodes lose the keys"),
           flag("--ecdsa", "Consider only shapes that can sign with ECDSA"),
           option("--keys", "COUNT", "The number of RSA keys to refresh").or_else("10"),
           option("--bits", "BITS", "Their size").or_else("2048"),
           flag("--measure", "Show the latency that this machine would give, even with no limit"),
           option("--round-trip", "MS", "The network's part of a measured latency").or_else("0.5"),
           option("--sample", "N,K,MS",
                  "A latency seen with N nodes and threshold K; give four or more")
               .repeated(),
           option("--model", "C0,C1,C2,C3", "Take the latency to be C0 + C1 N + C2 K + C3 N/K ms"),
           json_flag()},
      .run = plan,
      .details =
          "The risk is the chance that K nodes fall within one epoch, if each falls independently "
          "after an exponentially distributed time and each refresh throws the attacker out. Nodes "
          "that share a host, an administrator or a flaw do not fall independently, so read it as "
          "a way to compare shapes, not as a promise.\n\n"
          "Without --epoch, the epoch is the shortest in which refreshing takes 3% of one core of "
          "a node like this machine. Without --model or --sample, latency is measured on this "
          "machine, for one request at a time."};
}

}  // namespace qhsm::cli
