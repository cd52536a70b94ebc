#pragma once

#include <openssl/types.h>

namespace qhsm {

// Gives a new library context OpenSSL's default algorithms, with the hedge as its generator.
void load_providers(OSSL_LIB_CTX* context);

}  // namespace qhsm
