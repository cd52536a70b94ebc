#include "crypto/public_operations.hpp"

#include "crypto/dsa.hpp"
#include "crypto/eddsa.hpp"
#include "crypto/make_once.hpp"
#include "crypto/modexp.hpp"

namespace qhsm {

struct PublicOperations::Prepared {
  std::optional<Modulus> n;
  Number e;
  std::unique_ptr<const DsaScheme> dsa;
};

PublicOperations::~PublicOperations() { delete prepared_.load(); }

const PublicOperations::Prepared& PublicOperations::prepared() const {
  return make_once(prepared_, [&]() -> Prepared {
    if (key_.type != KeyType::rsa) return {.dsa = DsaScheme::of(key_)};
    return {Modulus(key_.modulus), Number::from_bytes(key_.exponent)};
  });
}

std::size_t PublicOperations::signature_size() const {
  switch (key_.type) {
    case KeyType::rsa:
      return key_.modulus.size();
    case KeyType::dsa:
      return 2 * key_.order.size();
    case KeyType::ec:
    case KeyType::edwards:
      return 2 * curve_info(key_.curve).size;
    default:
      return 0;
  }
}

bool PublicOperations::rsa(ByteView block, MutableBytes result) const {
  require(key_.type == KeyType::rsa, CKR_KEY_TYPE_INCONSISTENT, "the key is not an RSA key");
  require(block.size() == signature_size() && result.size() == block.size(), CKR_ARGUMENTS_BAD,
          "an RSA block must be as long as the modulus");
  const Prepared& key = prepared();
  const Number input = Number::from_bytes(block);
  if (!(input < key.n->value())) return false;
  public_power(*key.n, input, key.e).write(result);
  return true;
}

bool PublicOperations::verify(const SignInput& input, ByteView signature) const {
  if (key_.type == KeyType::edwards) return eddsa_verify(key_, input, signature);
  require(key_.type == KeyType::dsa || key_.type == KeyType::ec, CKR_KEY_TYPE_INCONSISTENT,
          "the key is not for DSA, ECDSA or EdDSA");
  return prepared().dsa->verify(input.data, signature);
}

}  // namespace qhsm
