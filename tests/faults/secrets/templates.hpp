// Keys, and the templates with which C_CreateObject takes them.
#pragma once

#include "object/key_attributes.hpp"
#include "support/module.hpp"

namespace qhsm::test {

inline KeyPair key_on(Curve curve) { return generate_key_pair({{curve_info(curve).type, curve}}); }

// An RSA key's public numbers, or another key's curve or group.
inline Template public_fields(const PublicKey& key, CK_OBJECT_CLASS object_class) {
  const Template kind{{CKA_CLASS, object_class}, {CKA_KEY_TYPE, to_pkcs11(key.type)}};
  if (key.type == KeyType::rsa) {
    return kind + Template{{CKA_MODULUS, key.modulus}, {CKA_PUBLIC_EXPONENT, key.exponent}};
  }
  if (key.curve != Curve::none) return kind + Template{{CKA_EC_PARAMS, to_ec_params(key.curve)}};
  const Template group = kind + Template{{CKA_PRIME, key.modulus}, {CKA_BASE, key.base}};
  return key.type == KeyType::dsa ? group + Template{{CKA_SUBPRIME, key.order}} : group;
}

inline Template template_of(const KeyPair& pair) {
  Template fields = public_fields(pair.public_key, CKO_PRIVATE_KEY);
  for (const Attribute& secret : secret_attributes(pair)) {
    fields = fields + Template{{secret.type(), to_bytes(secret.bytes())}};
  }
  return fields;
}

}  // namespace qhsm::test
