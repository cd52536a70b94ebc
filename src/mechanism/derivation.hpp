// What the derivations share.
#pragma once

#include "base/error.hpp"
#include "mechanism/request.hpp"

namespace qhsm {

// The size of a key that is cut from `available` bytes: all of them unless the template says.
inline std::size_t derived_size(const Request& request, std::size_t available) {
  const std::size_t size = request.new_key_size.value_or(available);
  require(size <= available, CKR_KEY_SIZE_RANGE, "the mechanism gives too few bytes for the key");
  return size;
}

// The value of a second key, which a parameter names.
inline SecretBytes secret_in_parameter(const KeyLookup& lookup, CK_OBJECT_HANDLE handle) {
  const std::shared_ptr<const Key> key = lookup(handle);
  require(key->object_class == CKO_SECRET_KEY, CKR_KEY_TYPE_INCONSISTENT,
          "the parameter names a key that is not a secret key");
  return key->secret.open();
}

}  // namespace qhsm
