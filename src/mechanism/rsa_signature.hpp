// The signing halves of the two RSA mechanisms that also encrypt.
#pragma once

#include "mechanism/request.hpp"

namespace qhsm {

std::unique_ptr<Operation> begin_pkcs1_signature(const Request& request);
std::unique_ptr<Operation> begin_raw_signature(const Request& request);

// `number` after zeros, at the length of the modulus. Throws CKR_DATA_INVALID unless it is less.
SecretBytes raw_rsa_block(const PublicKey& key, ByteView number);

}  // namespace qhsm
