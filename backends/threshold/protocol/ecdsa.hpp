// ECDSA by 2k-1 signers, with no presignatures and no random draws.
#pragma once

#include <map>

#include "threshold/protocol/holding.hpp"

namespace qhsm::threshold {

struct EcdsaRequest {
  NodeSet signers;                    // Exactly 2k-1.
  std::array<std::uint8_t, 16> id{};  // New for each attempt.
  Bytes h;                            // From ecdsa_scalar().
};

// A digest of any length, cut to the order's length and reduced.
Bytes ecdsa_scalar(Curve curve, ByteView digest);

// One node's run. It holds secrets in the clear, so drop it soon after its deadline. Signers whose
// key or epoch records differ get different contexts and never hear from each other.
class EcdsaSigner {
 public:
  // `epoch` is the record whose id is key->members->committee(). Throws Abort.
  EcdsaSigner(HoldingPtr key, const Holding& epoch, const EcdsaRequest& request);
  EcdsaSigner(EcdsaSigner&&) noexcept;
  EcdsaSigner& operator=(EcdsaSigner&&) noexcept;
  ~EcdsaSigner();

  const Digest& context() const;
  // For each other signer, directly, over connections with epoch proofs.
  const Bytes& first_message() const;

  // Either or both may be empty.
  struct Step {
    Bytes to_signers;
    Bytes to_client;  // The run is over.
  };
  // Messages may come in any order; one that repeats a sender's round is ignored. After it throws
  // Abort the run is dead, and sends nothing more.
  Step receive(NodeId from, ByteView message);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The run that a signer's message belongs to. It may arrive before the client's request does.
// Throws MalformedCbor.
Digest ecdsa_context_of(ByteView message);

// Opens the replies of all signers and verifies the signature, r then s. If that fails, it is
// empty: try again with a new id, and other signers if there are any.
std::optional<Bytes> open_ecdsa(const PublicKey& key, const EcdsaRequest& request,
                                const std::map<NodeId, Bytes>& replies);

}  // namespace qhsm::threshold
