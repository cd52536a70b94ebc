// The group in which one version of a key is dealt: a curve, or the units modulo N. Values are
// secret numbers; elements are public encodings, and the empty one is the identity.
#pragma once

#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/record.hpp"

namespace qhsm::threshold {

// What a dealer of a reshare multiplies its share by.
struct ReshareWeight {
  NodeSet dealers;
  NodeId dealer = 0;
  unsigned old_n = 0;
  unsigned new_n = 0;
};

// For one thread at a time.
class DealingGroup {
 public:
  virtual ~DealingGroup() = default;

  // A coefficient is made of this many random bytes.
  virtual std::size_t draw_size() const = 0;
  virtual Number coefficient(ByteView drawn) const = 0;
  // a x + b. In RSA nothing is reduced, and a negative number is held in two's complement.
  virtual Number multiply_add(const Number& a, unsigned x, const Number& b) const = 0;
  virtual Number weighted(const Number& share, const ReshareWeight& weight) const = 0;
  virtual SecretBytes encode(const Number& value) const = 0;
  // These two throw Abort if the number is out of range. A dealt value's range is the narrower.
  virtual Number decode_share(ByteView bytes) const = 0;
  virtual Number decode_dealt(ByteView bytes, NodeId dealer) const = 0;

  // [value], in constant time.
  virtual Bytes commit(const Number& value) const = 0;
  // Throws Abort unless it may be a commitment. The rest take only elements that have passed.
  virtual void check_element(ByteView element, NodeId dealer) const = 0;
  virtual Bytes add(ByteView a, ByteView b) const = 0;
  virtual Bytes weighted_element(ByteView element, const ReshareWeight& weight) const = 0;
  // The sum of i^m C_m.
  virtual Bytes evaluate(std::span<const Bytes> commitments, NodeId i) const = 0;
  // What C_0 of the key's summed commitments must be: its public key, or u^F.
  virtual Bytes public_constant() const = 0;
};

struct CommitJob {
  const DealingGroup* group = nullptr;
  Number value;
};
// commit() for each. Those in RSA share passes of modexp, which is much faster.
std::vector<Bytes> commit_together(std::span<const CommitJob> jobs);

// `key` need not have its commitments yet, so k is given apart.
std::unique_ptr<DealingGroup> curve_dealing_group(const KeyRecord& key);
std::unique_ptr<DealingGroup> rsa_dealing_group(const KeyRecord& key, unsigned k);
inline std::unique_ptr<DealingGroup> dealing_group(const KeyRecord& key, unsigned k) {
  return key.public_key.type == KeyType::rsa ? rsa_dealing_group(key, k) : curve_dealing_group(key);
}

// V_i, of a key on a curve.
Point public_share(const KeyRecord& key, NodeId i);

inline constexpr unsigned kMinSplitRsaBits = 1024;
inline constexpr unsigned kMaxSplitRsaBits = 4096;
inline constexpr unsigned kMaxShareBits = 32768;

// Why an RSA key cannot be split, or null if it can.
const char* rsa_objection(const PublicKey& key);
// These two set F and A of an RSA key, and do nothing to others. The second throws Abort if the
// shares would be wider than kMaxShareBits.
void scale_for_import(KeyRecord& key, unsigned n);
void scale_for_reshare(KeyRecord& key, const NodeSet& dealers, unsigned old_n,
                       const Membership& members);

}  // namespace qhsm::threshold
