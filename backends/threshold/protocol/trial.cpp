#include "threshold/protocol/trial.hpp"

#include <algorithm>

#include "threshold/protocol/creation.hpp"
#include "threshold/protocol/proposal.hpp"
#include "threshold/protocol/rsa.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::array<GroupShape, 9> kShapes{
    {{2, 2}, {3, 2}, {4, 3}, {5, 3}, {8, 2}, {8, 5}, {10, 10}, {16, 6}, {16, 12}}};
constexpr unsigned kRepeats = 5;

}  // namespace

TrialTimes time_rsa(const KeyPair& pair, const std::function<double()>& milliseconds,
                    Random random) {
  // The least of a few runs is the one that nothing else disturbed.
  const auto time = [&](const auto& action) {
    double least = std::numeric_limits<double>::infinity();
    for (unsigned run = 0; run < kRepeats; ++run) {
      const double start = milliseconds();
      action();
      least = std::min(least, milliseconds() - start);
    }
    return least;
  };
  Bytes block(pair.public_key.modulus.size()), result(block.size());
  random("trial block", {}, {}, MutableBytes(block).subspan(1));

  TrialTimes times;
  for (const GroupShape shape : kShapes) {
    const auto members = std::make_shared<const Membership>(
        Membership{.k = shape.k, .nodes = std::vector<IdentityKey>(shape.n)});
    const Creation creation = split_key(*members, {}, {.sign = true}, pair, 0, random);
    const RsaCombiner combiner(creation.expected.key(), *members);
    const RsaInput input = combiner.to_sign(block);

    RsaCombiner::Replies replies;
    double share = 0;
    for (const NodeId node : all_nodes(shape.k)) {
      const ByteView secret = decode_creation_request(creation.requests[node - 1].expose()).share;
      const HoldingPtr key = make_holding({creation.expected}, members, node, secret);
      RsaJob job{key.get(), input.sent};
      const auto apply = [&] { apply_rsa_shares({&job, 1}); };
      if (node == 1) {
        share = time(apply);
      } else {
        apply();
      }
      replies[node] = job.result;
    }
    const double combination = time([&] {
      insist(combiner.combine(input, replies, shape.k, result).has_value(), Check::signature_share);
    });
    times.samples.push_back({shape, share + combination});
    times.share_milliseconds += share / kShapes.size();
  }
  return times;
}

}  // namespace qhsm::threshold
