// RSA with integer shares: the nodes' one step, and the client's blinding and combination.
#pragma once

#include <map>

#include "crypto/bignum.hpp"
#include "threshold/protocol/holding.hpp"
#include "threshold/protocol/random.hpp"

namespace qhsm::threshold {

// Throws Abort unless `key` is an RSA key for signing or decrypting, and `input` is in [1, N) and
// as long as N.
void check_rsa_input(const Holding& key, ByteView input);

struct RsaJob {
  const Holding* key = nullptr;
  ByteView input;
  Bytes result;
};
// Sets each result to input^share, in constant time. Jobs share passes of modexp, so give it all
// that are waiting. It checks each input, and one bad input fails them all.
void apply_rsa_shares(std::span<RsaJob> jobs);

// One operation's input. It does not depend on the key's version.
struct RsaInput {
  Bytes sent;  // x, for the nodes. Empty if the block is zero: so is the result, and none is asked.
  Number block;
  std::optional<Number> blind;  // b, when decrypting.
  Number inversion_blind;
};

// The client's view of one version of a key. Immutable; making one costs about as much as using it.
class RsaCombiner {
 public:
  RsaCombiner(const KeyRecord& key, const Membership& members);

  // `block` is below N and as long.
  RsaInput to_sign(ByteView block) const;
  // `secret`, which the nodes do not know, keys the hedge.
  RsaInput to_decrypt(ByteView block, Random random, ByteView secret) const;

  // Replies that named this version's record hash.
  using Replies = std::map<NodeId, Bytes>;
  // Call it as each reply arrives. It tries every set of k that has `latest`, for as long as
  // `keep_trying` allows. Once the e-th power of an outcome is the block, it writes `result` and
  // returns the suspects: those that fail in place of a member of the good set.
  std::optional<NodeSet> combine(const RsaInput& input, const Replies& replies, NodeId latest,
                                 MutableBytes result,
                                 const std::function<bool()>& keep_trying = {}) const;

 private:
  std::optional<Number> try_set(const RsaInput& input, const Replies& replies,
                                const NodeSet& set) const;

  Modulus modulus_;
  Number e_, p_, o_;
  unsigned k_, n_;
};

}  // namespace qhsm::threshold
