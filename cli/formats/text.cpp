#include "formats/text.hpp"

#include <sodium.h>

#include <algorithm>
#include <cctype>

namespace qhsm::cli {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trimmed(line);
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_prefix = same_ignoring_case(text.substr(0, prefix.size()), prefix);
  if (has_prefix) text.remove_prefix(prefix.size());
  return has_prefix;
}

std::optional<SecretBytes> decode_base64(std::string_view text) {
  SecretBytes bytes(text.size() + 1);
  std::size_t size = 0;
  if (sodium_base642bin(bytes.expose_for_write().data(), bytes.size(), text.data(), text.size(),
                        " \t\r\n", &size, nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::optional<SecretBytes> decode_hex(std::string_view text) {
  SecretBytes bytes(text.size() + 1);
  std::size_t size = 0;
  if (sodium_hex2bin(bytes.expose_for_write().data(), bytes.size(), text.data(), text.size(),
                     " \t\r\n:", &size, nullptr) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace qhsm::cli
