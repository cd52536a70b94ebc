#include <algorithm>

#include "crypto/modexp.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/residue.hpp"

namespace qhsm::threshold {
namespace {

// Coefficients are this many bits wider than the value that they hide.
constexpr unsigned kHidingBits = 128;

// u, which nobody chose. With g = u^e, [d] = u is public.
Number hashed_base(const PublicKey& key, const Modulus& modulus) {
  Bytes drawn(key.modulus.size() + 16);
  shake256(labelled("qhsm rsa base", 2).bytes(key.modulus).bytes(key.exponent).view(), drawn);
  return modulus.reduce(Number::from_bytes(drawn));
}

// w_i = D' D L_i
SignedNumber whole_weight(const ReshareWeight& weight) {
  SignedNumber w = whole_lagrange(weight.dealers, weight.dealer, weight.old_n);
  w.magnitude = w.magnitude * Number::of(factorial(weight.new_n));
  return w;
}

class RsaDealingGroup final : public DealingGroup {
 public:
  RsaDealingGroup(const KeyRecord& key, unsigned k)
      : modulus_(key.public_key.modulus),
        u_(hashed_base(key.public_key, modulus_)),
        g_(public_power(modulus_, u_, Number::from_bytes(key.public_key.exponent))),
        scale_(Number::from_bytes(key.scale)),
        coefficient_bits_(key.coefficient_bits),
        dealt_bits_(coefficient_bits_ + 4 * k),
        share_bits_(share_bits_for(coefficient_bits_, k)),
        width_(limbs_for(share_bits_ + 1)) {}

  std::size_t draw_size() const override { return (coefficient_bits_ + 7) / 8; }
  Number coefficient(ByteView drawn) const override {
    SecretBytes bits(drawn);
    bits.expose_for_write()[0] &=
        static_cast<std::uint8_t>(0xFFU >> (8 * drawn.size() - coefficient_bits_));
    return Number::from_bytes(bits.expose()).resized(width_);
  }
  Number multiply_add(const Number& a, unsigned x, const Number& b) const override {
    return (a * Number::of(x) + b).resized(width_);
  }
  Number weighted(const Number& share, const ReshareWeight& weight) const override {
    const SignedNumber w = whole_weight(weight);
    const Number product = (share * w.magnitude).resized(width_);
    return w.negative ? Number::zero(width_) - product : product;
  }
  SecretBytes encode(const Number& value) const override {
    insist(value.fits(share_bits_), Check::share_too_wide);
    return value.to_secret(share_size());
  }
  Number decode_share(ByteView bytes) const override {
    // A reshare reads the old share, which is narrower, in the new group.
    insist(bytes.size() <= share_size(), Check::share_too_wide);
    return Number::from_bytes(bytes).resized(width_);
  }
  Number decode_dealt(ByteView bytes, NodeId dealer) const override {
    insist(bytes.size() == share_size(), Check::value_range, dealer);
    Number value = decode_share(bytes);
    insist(value.fits(dealt_bits_), Check::value_range, dealer);
    return value;
  }

  Power commitment_of(const Number& value, Number& result) const {
    if (!comb_) comb_ = make_comb(modulus_, g_, share_bits_);
    return {modulus_, g_, value, share_bits_, result, comb_ ? &*comb_ : nullptr};
  }
  Bytes commit(const Number& value) const override {
    return commit_together(std::array{CommitJob{this, value}}).front();
  }
  void check_element(ByteView bytes, NodeId dealer) const override {
    insist(decode_residue(modulus_, bytes).has_value(), Check::residue, dealer);
  }
  Bytes add(ByteView a, ByteView b) const override {
    return element(modulus_.multiply(number(a), number(b)));
  }
  Bytes weighted_element(ByteView bytes, const ReshareWeight& weight) const override {
    const SignedNumber w = whole_weight(weight);
    const Number product = public_power(modulus_, number(bytes), w.magnitude);
    if (!w.negative) return element(product);
    const std::optional<Number> inverse = public_inverse(product, modulus_.value());
    insist(inverse.has_value(), Check::residue);
    return element(*inverse);
  }
  Bytes evaluate(std::span<const Bytes> commitments, NodeId i) const override {
    Number sum = number(commitments.back());
    for (std::size_t m = commitments.size() - 1; m-- > 0;) {
      sum = modulus_.multiply(public_power(modulus_, sum, Number::of(i)), number(commitments[m]));
    }
    return element(sum);
  }
  Bytes public_constant() const override { return element(public_power(modulus_, u_, scale_)); }

 private:
  std::size_t share_size() const { return (share_bits_ + 7) / 8; }
  Bytes element(const Number& value) const { return encode_residue(modulus_, value); }
  static Number number(ByteView bytes) {
    return bytes.empty() ? Number::of(1) : Number::from_bytes(bytes);
  }

  Modulus modulus_;
  Number u_, g_, scale_;
  unsigned coefficient_bits_, dealt_bits_, share_bits_;
  std::size_t width_;
  mutable std::optional<Comb> comb_;  // Made for the first commitment: many groups need none.
};

}  // namespace

std::unique_ptr<DealingGroup> rsa_dealing_group(const KeyRecord& key, unsigned k) {
  return std::make_unique<RsaDealingGroup>(key, k);
}

std::vector<Bytes> commit_together(std::span<const CommitJob> jobs) {
  std::vector<Bytes> elements(jobs.size());
  std::vector<Number> results(jobs.size());
  std::vector<Power> powers;
  std::vector<Bytes*> places;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (const auto* rsa = dynamic_cast<const RsaDealingGroup*>(jobs[i].group)) {
      powers.push_back(rsa->commitment_of(jobs[i].value, results[i]));
      places.push_back(&elements[i]);
    } else {
      elements[i] = jobs[i].group->commit(jobs[i].value);
    }
  }
  power(powers);
  for (std::size_t i = 0; i < powers.size(); ++i) {
    *places[i] = encode_residue(powers[i].modulus, powers[i].result);
  }
  return elements;
}

const char* rsa_objection(const PublicKey& key) {
  const std::size_t bits = bit_length(key.modulus);
  if (bits < kMinSplitRsaBits || bits > kMaxSplitRsaBits || key.modulus.front() == 0) {
    return "a split RSA key has 1024 to 4096 bits";
  }
  if (key.modulus.back() % 2 == 0) return "the RSA modulus is even";
  const Modulus modulus(key.modulus);
  const Number e = Number::from_bytes(key.exponent);
  if (bit_length(key.exponent) < 2 || key.exponent.front() == 0 || !(e < modulus.value()) ||
      !public_inverse(Number::of(factorial(kMaxNodes)), e)) {
    return "a split RSA key's public exponent may have no prime factor below 17; use 65537";
  }
  if (!public_inverse(hashed_base(key, modulus), modulus.value())) {
    return "the RSA modulus has a small factor";
  }
  return nullptr;
}

void scale_for_import(KeyRecord& key, unsigned n) {
  if (key.public_key.type != KeyType::rsa) return;
  key.scale = Number::of(factorial(n)).to_public_bytes();
  key.coefficient_bits =
      static_cast<unsigned>(bit_length(key.public_key.modulus) + bit_length(key.scale)) +
      kHidingBits;
}

void scale_for_reshare(KeyRecord& key, const NodeSet& dealers, unsigned old_n,
                       const Membership& members) {
  if (key.public_key.type != KeyType::rsa) return;
  std::size_t widest = 0;
  for (const NodeId i : dealers) {
    widest = std::max(widest,
                      whole_weight({dealers, i, old_n, members.n()}).magnitude.public_bit_length());
  }
  key.scale = (Number::from_bytes(key.scale) * Number::of(factorial(old_n)) *
               Number::of(factorial(members.n())))
                  .to_public_bytes();
  key.coefficient_bits = key.share_bits() + static_cast<unsigned>(widest) + kHidingBits;
  insist(share_bits_for(key.coefficient_bits, members.k) <= kMaxShareBits, Check::share_too_wide);
}

}  // namespace qhsm::threshold
