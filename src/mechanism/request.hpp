// One use of a mechanism, as its scheme gets it.
#pragma once

#include "mechanism/table.hpp"

namespace qhsm {

struct Request {
  CK_FLAGS use;
  const Mechanism& mechanism;
  ByteView parameter;
  std::shared_ptr<const Key> key;
  // Of the key that is being generated, derived or unwrapped, if the template fixes it.
  std::optional<std::size_t> new_key_size;
  const KeyLookup* lookup = nullptr;

  // For a cipher: it encrypts or wraps, and does not decrypt or unwrap.
  bool encrypts() const { return (use & (CKF_ENCRYPT | CKF_MESSAGE_ENCRYPT | CKF_WRAP)) != 0; }
};

// Finds the mechanism, and checks that it has this use and that the key's class and type suit both.
Request checked_request(CK_FLAGS use, const CK_MECHANISM& mechanism,
                        std::shared_ptr<const Key> key);

// The code for a cipher's input of the wrong length.
inline CK_RV length_code(bool encrypts) {
  return encrypts ? CKR_DATA_LEN_RANGE : CKR_ENCRYPTED_DATA_LEN_RANGE;
}

}  // namespace qhsm
