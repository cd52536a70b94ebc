// The chip's count of wrong passwords, which all of its users share.
#pragma once

#include <cstdint>
#include <string>

namespace qhsm::tpm {

class Chip;

struct Lockout {
  bool active = false;
  bool has_password = false;  // Without one, anyone who can reach the TPM can reset the count.
  std::uint32_t failures = 0;
  std::uint32_t limit = 0;
  std::uint32_t seconds_to_forget_one = 0;

  // The count, or while it is locked out, when that ends.
  std::string describe() const;
};

Lockout read_lockout(Chip& chip);

}  // namespace qhsm::tpm
