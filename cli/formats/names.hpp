// X.509 names as people type them. Both calls return DER, or throw UsageError.
#pragma once

#include "base/bytes.hpp"

namespace qhsm::cli {

// "CN=a,O=b" in RFC 4514's order and with its escapes, or "/O=b/CN=a" as OpenSSL takes it.
Bytes encode_subject(std::string_view text);

// A host name, IP address, mail address or URI, with or without a prefix such as "DNS:".
Bytes encode_alternative_name(const std::string& text);

}  // namespace qhsm::cli
