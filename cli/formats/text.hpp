// Pieces of text files. The views point into their input, so they copy no secret.
#pragma once

#include <optional>

#include "base/secret.hpp"

namespace qhsm::cli {

std::string_view trimmed(std::string_view text);

// Removes the first line from `text`, and returns it trimmed.
std::string_view take_line(std::string_view& text);

bool same_ignoring_case(std::string_view a, std::string_view b);

// If `text` starts with `prefix`, in either letter case, removes that and returns true.
bool take_prefix(std::string_view& text, std::string_view prefix);

// White space is skipped; so are colons in hex. None if anything else is wrong.
std::optional<SecretBytes> decode_base64(std::string_view text);
std::optional<SecretBytes> decode_hex(std::string_view text);

}  // namespace qhsm::cli
