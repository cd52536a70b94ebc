// Salted sessions (TPM 2.0 Library, Part 1). Someone on the bus sees neither a password nor a
// secret parameter, and cannot forge a response.
#pragma once

#include "tpm/objects.hpp"
#include "tpm/protection.hpp"

namespace qhsm::tpm {

// Which first parameter travels encrypted.
enum class Conceal : TPMA_SESSION {
  nothing = 0,
  command = TPMA_SESSION_DECRYPT,
  response = TPMA_SESSION_ENCRYPT,
};

class Session {
 public:
  // `type` is TPM2_SE_HMAC or TPM2_SE_POLICY. `password` is that of the object to be authorised;
  // in a policy session, one that is not empty needs PolicyAuthValue.
  // `hedged_by` is any further secret that the session will carry.
  Session(Chip& chip, const LoadedObject& root, TPM2_SE type, ByteView password = {},
          ByteView hedged_by = {});

  TPM2_HANDLE handle() const { return handle_->get(); }

  // Runs the command that a _Prepare function has put in the chip, on `object`, and verifies the
  // response for the _Complete function.
  void execute(const LoadedObject& object, Conceal conceal);
  // The same for a command on two objects, of which `second` authorises `other`.
  void execute(const LoadedObject& object, Conceal conceal, const LoadedObject& other,
               Session& second);

 private:
  void execute(ByteView names, Conceal conceal, std::span<Session* const> sessions);
  void crypt_first_parameter(Direction direction);
  TPMS_AUTH_COMMAND authorise(ByteView command_hash, Conceal conceal) const;
  void accept(ByteView response_hash, const TPMS_AUTH_RESPONSE& response);
  TPM2B_AUTH tag(ByteView hash, const TPM2B_NONCE& newer, const TPM2B_NONCE& older,
                 TPMA_SESSION attributes) const;
  void renew_nonce();

  Chip& chip_;
  std::optional<Handle> handle_;
  SecretBytes key_;  // The session key, then the password.
  TPM2B_NONCE our_nonce_{};
  TPM2B_NONCE tpm_nonce_{};
};

// Makes an object under `root`. `data` is what to seal, and empty for a key.
StoredObject create(Chip& chip, const LoadedObject& root, const TPMT_PUBLIC& wanted,
                    ByteView password = {}, ByteView data = {});

// The x coordinate of `point` times a P-256 key.
SecretBytes agree_in_tpm(Chip& chip, Session& session, const LoadedObject& key, ByteView point);

}  // namespace qhsm::tpm
