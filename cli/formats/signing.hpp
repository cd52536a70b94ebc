// PKCS#10 requests and self-signed certificates, for a key that signs somewhere else.
#pragma once

#include <functional>

#include "base/pkcs11.hpp"
#include "crypto/keys.hpp"

namespace qhsm::cli {

struct Identity {
  Bytes subject;            // DER.
  Bytes alternative_names;  // The DER of each, one after another.
  bool is_ca = false;
};

// Signs with a PKCS#11 mechanism that takes no parameter.
using Signer = std::function<Bytes(CK_MECHANISM_TYPE, ByteView)>;

// Both return DER, which OpenSSL has parsed and verified.
Bytes make_request(const Identity& identity, const PublicKey& key, const Signer& sign);
Bytes make_self_signed(const Identity& identity, unsigned days, const PublicKey& key,
                       const Signer& sign);

}  // namespace qhsm::cli
