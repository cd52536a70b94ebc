// Random secret keys. The token and its backend make key pairs and domain parameters.
#include "crypto/hedge.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

SecretBytes random_key(const Request& request) {
  SecretBytes key(*request.new_key_size);
  random_bytes("secret key", key.expose_for_write());
  return key;
}

}  // namespace

constinit const Scheme kRandomKey{.uses = CKF_GENERATE, .generate = random_key};
constinit const Scheme kKeyPair{.uses = CKF_GENERATE_KEY_PAIR, .makes = CKO_PRIVATE_KEY};
constinit const Scheme kDomain{.uses = CKF_GENERATE, .makes = CKO_DOMAIN_PARAMETERS};

}  // namespace qhsm
