#pragma once

#include "crypto/keys.hpp"
#include "support/module.hpp"

namespace qhsm::test {

inline KeyPair key_on(Curve curve) { return generate_key_pair({{curve_info(curve).type, curve}}); }

inline constexpr std::pair<CK_ATTRIBUTE_TYPE, SecretBytes KeyPair::*> kRsaSecrets[] = {
    {CKA_PRIVATE_EXPONENT, &KeyPair::secret},
    {CKA_PRIME_1, &KeyPair::p},
    {CKA_PRIME_2, &KeyPair::q},
    {CKA_EXPONENT_1, &KeyPair::dp},
    {CKA_EXPONENT_2, &KeyPair::dq},
    {CKA_COEFFICIENT, &KeyPair::qinv},
};

inline Template rsa_template(const PublicKey& key, CK_OBJECT_CLASS object_class) {
  return {{CKA_CLASS, object_class},
          {CKA_KEY_TYPE, CKK_RSA},
          {CKA_MODULUS, key.modulus},
          {CKA_PUBLIC_EXPONENT, key.exponent}};
}

// What C_CreateObject takes for a private key.
inline Template template_of(const KeyPair& pair) {
  const PublicKey& key = pair.public_key;
  if (key.type == KeyType::rsa) {
    Template rsa = rsa_template(key, CKO_PRIVATE_KEY);
    for (const auto& [type, part] : kRsaSecrets) {
      rsa = rsa + Template{{type, to_bytes((pair.*part).expose())}};
    }
    return rsa;
  }
  constexpr CK_KEY_TYPE kTypes[] = {CKK_RSA, CKK_DSA,        CKK_DH,
                                    CKK_EC,  CKK_EC_EDWARDS, CKK_EC_MONTGOMERY};
  const Template common{{CKA_CLASS, CKO_PRIVATE_KEY},
                        {CKA_KEY_TYPE, kTypes[static_cast<int>(key.type)]},
                        {CKA_VALUE, to_bytes(pair.secret.expose())}};
  if (key.curve != Curve::none) return common + Template{{CKA_EC_PARAMS, to_ec_params(key.curve)}};
  const Template group = common + Template{{CKA_PRIME, key.modulus}, {CKA_BASE, key.base}};
  return key.type == KeyType::dsa ? group + Template{{CKA_SUBPRIME, key.order}} : group;
}

}  // namespace qhsm::test
