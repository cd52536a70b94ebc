#include "tpm/lockout.hpp"

#include <fmt/core.h>

#include "tpm/chip.hpp"

namespace qhsm::tpm {

std::string Lockout::describe() const {
  if (!active) return fmt::format("{} of {} wrong tries", failures, limit);
  constexpr std::string_view kReset = "its owner runs tpm2_dictionarylockout";
  if (limit == 0) return fmt::format("the TPM is locked out until {}", kReset);
  // The TPM does not tell how much of the current interval has passed.
  const std::uint64_t to_forget = std::uint64_t{failures} - std::min(failures, limit) + 1;
  return fmt::format(
      "the TPM is locked out after {} wrong tries; that ends within {} seconds of running time, or "
      "when {} --clear-lockout",
      failures, to_forget * seconds_to_forget_one, kReset);
}

Lockout read_lockout(Chip& chip) {
  const TPMA_PERMANENT flags = chip.property(TPM2_PT_PERMANENT);
  return {.active = (flags & TPMA_PERMANENT_INLOCKOUT) != 0,
          .has_password = (flags & TPMA_PERMANENT_LOCKOUTAUTHSET) != 0,
          .failures = chip.property(TPM2_PT_LOCKOUT_COUNTER),
          .limit = chip.property(TPM2_PT_MAX_AUTH_FAIL),
          .seconds_to_forget_one = chip.property(TPM2_PT_LOCKOUT_INTERVAL)};
}

}  // namespace qhsm::tpm
