#include "threshold/wire/key_file.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>

#include "base/error.hpp"
#include "threshold/wire/identity.hpp"

namespace qhsm::wire {
namespace {

struct Format {
  std::string_view tag;
  const char* what;
};
constexpr std::array<Format, 3> kFormats{{{"qhsm-admin-key-1", "an admin key"},
                                          {"qhsm-custodian-key-1", "a custodian key"},
                                          {"qhsm-node-credential-1", "a node's credential"}}};

const Format& format_of(KeyFileKind kind) { return kFormats.at(static_cast<std::size_t>(kind)); }

// The search stops at the tag, so it does not look at the secret after it.
std::optional<std::string_view> after_tag(std::string_view text, std::string_view tag) {
  const auto found = std::ranges::search(text, tag, [](char given, char wanted) {
    return given == wanted || (wanted >= 'a' && given == wanted - 'a' + 'A');
  });
  if (found.empty()) return std::nullopt;
  return std::string_view(found.end(), text.end());
}

}  // namespace

SecretBytes format_key_file(KeyFileKind kind, ByteView seed) {
  SecretBytes hex(2 * seed.size() + 1);
  sodium_bin2hex(reinterpret_cast<char*>(hex.expose_for_write().data()), hex.size(), seed.data(),
                 seed.size());
  hex.expose_for_write().back() = '\n';
  SecretBytes line(bytes_of(format_of(kind).tag));
  line.append(bytes_of(" "));
  line.append(hex.expose());
  return line;
}

SecretBytes parse_key_file(KeyFileKind kind, ByteView text) {
  const Format& wanted = format_of(kind);
  if (const auto rest = after_tag(text_of(text), wanted.tag)) {
    const std::string_view hex =
        rest->substr(std::min(rest->find_first_not_of(" \t\r\n"), rest->size()));
    SecretBytes seed(kSeedSize);
    std::size_t size = 0;
    const char* end = nullptr;
    if (sodium_hex2bin(seed.expose_for_write().data(), seed.size(), hex.data(), hex.size(), nullptr,
                       &size, &end) == 0 &&
        size == kSeedSize) {
      return seed;
    }
    throw Error(CKR_DATA_INVALID, fmt::format("64 hex digits must follow '{}'", wanted.tag));
  }
  for (const Format& other : kFormats) {
    if (after_tag(text_of(text), other.tag)) {
      throw Error(CKR_DATA_INVALID, fmt::format("it is {}, not {}", other.what, wanted.what));
    }
  }
  throw Error(CKR_DATA_INVALID,
              fmt::format("it is not {}, which is ASCII text that starts with '{}'", wanted.what,
                          wanted.tag));
}

}  // namespace qhsm::wire
