// The `.private` files of BIND's dnssec-keygen and of ldns-keygen.
#pragma once

#include "formats/key_file.hpp"

namespace qhsm::cli {

// None if `text` is no such file. Throws if it is one but is damaged.
std::optional<KeyFile> parse_bind_key(std::string_view text);

}  // namespace qhsm::cli
