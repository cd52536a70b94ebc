// Sending secrets to one certified TPM in one boot state, with one message each way.
//
// A bundle's key comes from two secrets. One is a credential, which the certified TPM releases only
// while it holds an object with the binding key's name; the name covers the key's attributes and
// policy, so this proves them. The other is a Diffie-Hellman value, which the binding key computes
// only while the PCRs hold the values in that policy.
#pragma once

#include "tpm/provisioning/messages.hpp"
#include "tpm/settings.hpp"

namespace qhsm::tpm {

// On the target, for a token's TPM and PCR values. With no `certificate`, it is read from the TPM.
Request make_request(const Settings& token, ByteView certificate = {});
Bytes endorsement_name(const Settings& token);

struct Expectation {
  std::vector<Bytes> authorities;         // DER certificates.
  Pcrs pcrs;                              // From parse_pcr_values.
  std::optional<Bytes> endorsement_name;  // Else any TPM that the authorities have certified.
};

// A request that has met the owner's expectation.
class AttestedTarget {
 public:
  // Throws CKR_DATA_INVALID, naming the cause.
  AttestedTarget(Request request, const Expectation& expected);

  const Bytes& endorsement_name() const { return endorsement_name_; }
  Bundle seal(ByteView content) const;

 private:
  Request request_;
  Pcrs pcrs_;
  Bytes endorsement_name_;
};

// On the target. It also refuses a token that is not bound to the bundle's PCR values, since what
// it stored would open in other boot states.
SecretBytes open_bundle(const Settings& token, const Bundle& bundle);

}  // namespace qhsm::tpm
