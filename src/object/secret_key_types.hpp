// The types of secret key, and the lengths that each may have.
#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "base/pkcs11.hpp"

namespace qhsm {

struct SecretKeyType {
  CK_KEY_TYPE type;
  // Its value has least, least + step, ... or most bytes.
  std::size_t least, step, most;
  bool is_cipher = false;
  bool has_parity = false;

  bool allows(std::size_t size) const {
    return size >= least && size <= most && (size - least) % step == 0;
  }
  std::optional<std::size_t> fixed_size() const {
    return least == most ? std::optional(least) : std::nullopt;
  }
};

// Throws CKR_ATTRIBUTE_VALUE_INVALID if `type` is not a secret key's.
const SecretKeyType& secret_key_type(CK_KEY_TYPE type);

// Gives each byte odd parity, as DES keys have, in constant time.
void set_odd_parity(MutableBytes key);

}  // namespace qhsm
