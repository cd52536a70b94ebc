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

SecretBytes at_width(ByteView number, std::size_t size) {
  while (number.size() > size && number.front() == 0) number = number.subspan(1);
  SecretBytes result(size - std::min(size, number.size()));
  result.append(number);
  return result;
}

}  // namespace qhsm::cli
