#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/dealing_group.hpp"

namespace qhsm::threshold {
namespace {

Point evaluate_at(const PrimeGroup& group, std::span<const Bytes> commitments, NodeId i) {
  Point sum = Point::decode_trusted(group, commitments.back());
  for (std::size_t m = commitments.size() - 1; m-- > 0;) {
    sum = Point::decode_trusted(group, commitments[m]) + sum.times_small(i);
  }
  return sum;
}

class CurveDealingGroup final : public DealingGroup {
 public:
  explicit CurveDealingGroup(const PublicKey& key)
      : group_(PrimeGroup::of(key.curve)), public_key_(key.value) {}

  std::size_t draw_size() const override { return 64; }
  Number coefficient(ByteView drawn) const override {
    return Scalar::reduce(group_, drawn).expose();
  }
  Number multiply_add(const Number& a, unsigned x, const Number& b) const override {
    return (scalar(a) * Scalar::of(group_, x) + scalar(b)).expose();
  }
  Number weighted(const Number& share, const ReshareWeight& weight) const override {
    return (scalar(share) * factor(weight)).expose();
  }
  SecretBytes encode(const Number& value) const override { return scalar(value).encode(); }
  Number decode_share(ByteView bytes) const override { return decode_dealt(bytes, 0); }
  Number decode_dealt(ByteView bytes, NodeId dealer) const override {
    return Scalar::decode(group_, bytes, dealer).expose();
  }

  Bytes commit(const Number& value) const override {
    return Point::generator_times(scalar(value)).encode();
  }
  void check_element(ByteView element, NodeId dealer) const override {
    Point::decode(group_, element, dealer);
  }
  Bytes add(ByteView a, ByteView b) const override {
    if (a.empty() || b.empty()) return to_bytes(a.empty() ? b : a);
    return (point(a) + point(b)).encode();
  }
  Bytes weighted_element(ByteView element, const ReshareWeight& weight) const override {
    return point(element).times(factor(weight)).encode();
  }
  Bytes evaluate(std::span<const Bytes> commitments, NodeId i) const override {
    return evaluate_at(group_, commitments, i).encode();
  }
  Bytes public_constant() const override { return public_key_; }

 private:
  Scalar scalar(const Number& value) const { return {group_, value}; }
  Point point(ByteView element) const { return Point::decode_trusted(group_, element); }
  Scalar factor(const ReshareWeight& weight) const {
    return Scalar::of(group_, lagrange(weight.dealers, weight.dealer));
  }

  const PrimeGroup& group_;
  Bytes public_key_;
};

}  // namespace

std::unique_ptr<DealingGroup> curve_dealing_group(const KeyRecord& key) {
  return std::make_unique<CurveDealingGroup>(key.public_key);
}

Point public_share(const KeyRecord& key, NodeId i) {
  return evaluate_at(PrimeGroup::of(key.public_key.curve), key.commitments, i);
}

}  // namespace qhsm::threshold
