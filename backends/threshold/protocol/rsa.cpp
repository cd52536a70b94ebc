#include "threshold/protocol/rsa.hpp"

#include <deque>

#include "crypto/modexp.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/lagrange.hpp"
#include "threshold/protocol/residue.hpp"
#include "threshold/protocol/wiped.hpp"

namespace qhsm::threshold {

void check_rsa_input(const Holding& key, ByteView input) {
  const KeyRecord& record = key.record.key();
  const Bytes& modulus = record.public_key.modulus;
  insist(key.modulus && (record.uses.sign || record.uses.decrypt), Check::use_not_allowed);
  insist(input.size() == modulus.size() && !without_leading_zeros(input).empty() &&
             std::ranges::lexicographical_compare(input, modulus),
         Check::rsa_input);
}

void apply_rsa_shares(std::span<RsaJob> jobs) {
  wiped([&] {
    struct Operands {
      Number base, share, result;
    };
    std::deque<Operands> operands;
    std::vector<Power> powers;
    for (const RsaJob& job : jobs) {
      check_rsa_input(*job.key, job.input);
      auto& [base, share, result] = operands.emplace_back(Operands{
          Number::from_bytes(job.input), Number::from_bytes(Unshielded(job.key->secret).expose())});
      powers.push_back(
          {*job.key->modulus, base, share, job.key->record.key().share_bits(), result});
    }
    power(powers);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      jobs[i].result = encode_residue(powers[i].modulus, powers[i].result);
    }
  });
}

RsaCombiner::RsaCombiner(const KeyRecord& key, const Membership& members)
    : modulus_(key.public_key.modulus),
      e_(Number::from_bytes(key.public_key.exponent)),
      k_(members.k),
      n_(members.n()) {
  const Number scale = Number::of(factorial(n_)) * Number::from_bytes(key.scale);
  const std::optional<Number> inverse = public_inverse(scale, e_);
  insist(inverse.has_value(), Check::unusable_key);
  p_ = *inverse;
  o_ = divide(p_ * scale - Number::of(1), e_).quotient;
}

RsaInput RsaCombiner::to_sign(ByteView block) const {
  RsaInput input{.block = Number::from_bytes(block)};
  insist(block.size() == modulus_.size() && input.block < modulus_.value(), Check::rsa_input);
  if (!input.block.is_zero()) input.sent = to_bytes(block);
  return input;
}

RsaInput RsaCombiner::to_decrypt(ByteView block, Random random, ByteView secret) const {
  RsaInput input = to_sign(block);
  if (input.sent.empty()) return input;
  wiped([&] {
    const std::size_t size = modulus_.size() + 16;
    SecretBytes drawn(2 * size);
    random("threshold rsa blinding", secret, {modulus_.value().to_public_bytes(), block},
           drawn.expose_for_write());
    input.blind = modulus_.reduce(Number::from_bytes(drawn.expose().first(size)));
    input.inversion_blind = modulus_.reduce(Number::from_bytes(drawn.expose().last(size)));
    input.sent = encode_residue(
        modulus_, modulus_.multiply(input.block, public_power(modulus_, *input.blind, e_)));
  });
  return input;
}

std::optional<Number> RsaCombiner::try_set(const RsaInput& input, const Replies& replies,
                                           const NodeSet& set) const {
  // The result is (above / below)^p / divisor.
  std::optional<Number> above, below;
  for (const NodeId i : set) {
    const std::optional<Number> reply = decode_residue(modulus_, replies.at(i));
    if (!reply) return std::nullopt;
    const SignedNumber m = whole_lagrange(set, i, n_);
    const Number term = public_power(modulus_, *reply, m.magnitude);
    std::optional<Number>& side = m.negative ? below : above;
    side = side ? modulus_.multiply(*side, term) : term;
  }
  Number divisor = public_power(modulus_, Number::from_bytes(input.sent), o_);
  if (input.blind) divisor = modulus_.multiply(divisor, *input.blind);

  // The signs of the L_i alternate, so neither side is empty. One inversion serves both divisions.
  const Number both = modulus_.multiply(*below, divisor);
  const std::optional<Number> inverse = input.blind
                                            ? modulus_.blinded_inverse(both, input.inversion_blind)
                                            : public_inverse(both, modulus_.value());
  if (!inverse) return std::nullopt;
  const Number ratio = modulus_.multiply(*above, modulus_.multiply(*inverse, divisor));
  Number result =
      modulus_.multiply(public_power(modulus_, ratio, p_), modulus_.multiply(*inverse, *below));
  if (public_power(modulus_, result, e_) != input.block) return std::nullopt;
  return result;
}

std::optional<NodeSet> RsaCombiner::combine(const RsaInput& input, const Replies& replies,
                                            NodeId latest, MutableBytes result,
                                            const std::function<bool()>& keep_trying) const {
  NodeSet others = nodes_of(replies);
  insist(replies.contains(latest) && others.front() >= 1 && others.back() <= n_, Check::node_set);
  std::erase(others, latest);
  const auto with = [](NodeSet set, NodeId node) {
    set.insert(std::ranges::lower_bound(set, node), node);
    return set;
  };
  return wiped([&]() -> std::optional<NodeSet> {
    for (const NodeSet& partners : subsets(others, k_ - 1)) {
      if (const std::optional<Number> good = try_set(input, replies, with(partners, latest))) {
        good->write(result);
        NodeSet suspects;
        for (const NodeId node : others) {
          if (!contains(partners, node) && !try_set(input, replies, with(partners, node))) {
            suspects.push_back(node);
          }
        }
        return suspects;
      }
      if (keep_trying && !keep_trying()) break;
    }
    return std::nullopt;
  });
}

}  // namespace qhsm::threshold
