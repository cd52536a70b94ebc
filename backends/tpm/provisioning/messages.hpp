// The two files of attested provisioning. Each ends in its SHA-256, which tells damage from other
// causes of refusal and lets two people compare copies. The readers throw CKR_DATA_INVALID.
#pragma once

#include "tpm/pcrs.hpp"
#include "tpm/provisioning/endorsement.hpp"

namespace qhsm::tpm {

// From the target to the owner. Nothing in it is taken on trust.
struct Request {
  Bytes certificate;
  StoredObject binding_key;
  Pcrs claimed;  // Only for naming the PCRs that differ.
};

// From the owner to the target. It returns the binding key, so the target keeps no state.
struct Bundle {
  Bytes endorsement_name;
  StoredObject binding_key;
  Pcrs pcrs;
  Credential credential;
  Bytes owner_point;
  Bytes ciphertext;
};

Bytes encode(const Request& request);
Request decode_request(ByteView file);
Bytes encode(const Bundle& bundle);
Bundle decode_bundle(ByteView file);

// Everything but the ciphertext.
Bytes header_of(const Bundle& bundle);
// In hex, for a file that has been encoded or decoded.
std::string fingerprint_of(ByteView file);

}  // namespace qhsm::tpm
