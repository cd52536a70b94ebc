#pragma once

#include <string>

#include "base/secret.hpp"

namespace qhsm::cli {

enum class Encoding { unstated, raw, hex, base64 };

// A symmetric key's value. Text is refused unless its encoding is stated: 32 hex digits are a good
// AES key read either way, and nothing later would show a wrong guess.
SecretBytes parse_secret_key_file(ByteView content, const std::string& name, Encoding encoding);

}  // namespace qhsm::cli
