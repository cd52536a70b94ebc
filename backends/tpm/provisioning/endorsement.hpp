// The RSA-2048 endorsement key, which a TPM's maker certifies (TCG EK Credential Profile).
#pragma once

#include "tpm/session.hpp"

namespace qhsm::tpm {

// The owner's side. Certificates are DER; failures throw CKR_DATA_INVALID, naming the cause.

// The name of the key in a certificate that is an endorsement certificate, is valid now and has a
// chain to one of `authorities`.
Bytes verified_endorsement_name(ByteView certificate, const std::vector<Bytes>& authorities);

// TPM2_MakeCredential. The TPM gives `secret` back only if it holds both the certified key and an
// object called `name`.
struct Credential {
  Bytes encrypted_seed;
  Bytes wrapped_secret;
};
Credential make_credential(ByteView certificate, ByteView name, ByteView secret);

// The target's side.

Bytes stored_endorsement_certificate(Chip& chip);
LoadedObject endorsement_key(Chip& chip);
SecretBytes activate_credential(Chip& chip, const LoadedObject& root, const LoadedObject& object,
                                const LoadedObject& endorsement, const Credential& credential);

}  // namespace qhsm::tpm
