#include "formats/secret_key_file.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/files.hpp"
#include "formats/text.hpp"

namespace qhsm::cli {
namespace {

bool looks_like_text(ByteView content) {
  const std::string_view text = text_of(content);
  const bool is_utf16 = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
  const std::size_t bom = is_utf16 ? 2 : text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  return std::ranges::all_of(text.substr(bom), [&](char c) {
    return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t' || (is_utf16 && c == 0);
  });
}

SecretBytes decoded(ByteView content, const std::string& name, Encoding encoding) {
  const SecretBytes plain = plain_text(content, name);
  std::string_view text = trimmed(text_of(plain.expose()));
  const bool is_hex = encoding == Encoding::hex;
  if (is_hex) take_prefix(text, "0x");
  std::optional<SecretBytes> key = is_hex ? decode_hex(text) : decode_base64(text);
  if (!key || key->empty()) {
    throw std::runtime_error(name + " must hold the key alone, in " +
                             (is_hex ? "pairs of hex digits" : "base64"));
  }
  return std::move(*key);
}

}  // namespace

SecretBytes parse_secret_key_file(ByteView content, const std::string& name, Encoding encoding) {
  if (content.empty()) throw std::runtime_error(name + " is empty");
  if (encoding == Encoding::hex || encoding == Encoding::base64) {
    return decoded(content, name, encoding);
  }
  if (encoding == Encoding::unstated && looks_like_text(content)) {
    throw std::runtime_error(name +
                             " holds text; add --encoding hex or --encoding base64, or "
                             "--encoding raw if its bytes, with any line ending, are the key");
  }
  return SecretBytes(content);
}

}  // namespace qhsm::cli
