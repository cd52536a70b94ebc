#pragma once

#include "base/secret.hpp"

namespace qhsm {

// A device that judges PINs. A guarded role's keys are wrapped under its stretched PIN together
// with a secret that only the device releases, so the file alone allows no guess.
class UnlockGuard {
 public:
  virtual ~UnlockGuard() = default;
  // Returns a blob to store. `auth` is 32 bytes derived from the PIN.
  virtual Bytes seal(ByteView auth, ByteView secret) = 0;
  // Throws CKR_PIN_INCORRECT, CKR_PIN_LOCKED, or CKR_DEVICE_ERROR, which costs no PIN try.
  virtual SecretBytes unseal(ByteView auth, ByteView blob) = 0;
};

}  // namespace qhsm
