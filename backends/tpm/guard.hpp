#pragma once

#include "crypto/unlock_guard.hpp"
#include "tpm/settings.hpp"

namespace qhsm::tpm {

// Seals under PolicyPCR and then PolicyAuthValue. The TPM checks the PCRs first, so a changed boot
// state costs no try. Sealing does not need the PCRs to hold their values yet.
class Guard final : public UnlockGuard {
 public:
  explicit Guard(Settings settings) : settings_(std::move(settings)) {}

  Bytes seal(ByteView auth, ByteView secret) override;
  SecretBytes unseal(ByteView auth, ByteView blob) override;

  // Whether unseal() could work now, and if not, why. It uses no PIN try.
  std::vector<Fact> facts() const;

 private:
  Settings settings_;
};

}  // namespace qhsm::tpm
