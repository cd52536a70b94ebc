// A key object as a mechanism sees it: its material, with the policy checks already done.
#pragma once

#include <memory>

#include "base/pkcs11.hpp"
#include "crypto/public_operations.hpp"
#include "crypto/shield.hpp"
#include "object/nonce_history.hpp"
#include "qhsm/backend.hpp"

namespace qhsm {

// Shared between threads, and immutable but for its nonces.
struct Key {
  CK_OBJECT_CLASS object_class = CKO_SECRET_KEY;
  CK_KEY_TYPE type = CKK_GENERIC_SECRET;
  // Public and private keys.
  std::shared_ptr<const PublicOperations> public_part;
  // Private keys.
  std::shared_ptr<const PrivateKey> private_part;
  // A secret key's value, or an RSA private key's HeldKey::padding_key.
  Shielded secret;
  std::shared_ptr<NonceHistory> nonces = std::make_shared<NonceHistory>();
};

}  // namespace qhsm
