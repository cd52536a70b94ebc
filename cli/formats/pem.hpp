#pragma once

#include <string>
#include <vector>

#include "base/secret.hpp"

namespace qhsm::cli {

struct PemBlock {
  std::string kind;     // Such as "CERTIFICATE".
  std::string headers;  // RFC 1421's, which an encrypted PKCS#1 or SEC 1 key has.
  SecretBytes content;
};

// Every block in `text`, whatever stands between them and however they are indented or wrapped.
// Throws if one is cut short or damaged.
std::vector<PemBlock> pem_blocks(std::string_view text);

SecretBytes to_pem(const char* kind, ByteView der);

}  // namespace qhsm::cli
