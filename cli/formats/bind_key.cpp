#include "formats/bind_key.hpp"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "formats/text.hpp"

namespace qhsm::cli {
namespace {

// Lines of "Name: value".
class Fields {
 public:
  explicit Fields(std::string_view text) : text_(text) {}

  std::optional<std::string_view> find(std::string_view name) const {
    std::optional<std::string_view> found;
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = take_line(rest);
      const std::size_t colon = line.find(':');
      if (colon == line.npos || !same_ignoring_case(trimmed(line.substr(0, colon)), name)) continue;
      if (found) {
        throw std::runtime_error(fmt::format("it has two {} lines; give one key a file", name));
      }
      found = trimmed(line.substr(colon + 1));
    }
    return found;
  }

  SecretBytes secret(std::string_view name) const {
    const auto text = find(name);
    if (!text) throw std::runtime_error(fmt::format("its {} line is missing", name));
    auto bytes = decode_base64(*text);
    if (!bytes || bytes->empty()) {
      throw std::runtime_error(fmt::format("its {} is not base64 on one line", name));
    }
    return std::move(*bytes);
  }

  Bytes number(std::string_view name) const {
    return to_bytes(without_leading_zeros(secret(name).expose()));
  }

 private:
  std::string_view text_;
};

KeyPair rsa_key(const Fields& fields) {
  return {.public_key = {.type = KeyType::rsa,
                         .modulus = fields.number("Modulus"),
                         .exponent = fields.number("PublicExponent")},
          .secret = fields.secret("PrivateExponent"),
          .p = fields.secret("Prime1"),
          .q = fields.secret("Prime2")};
}

KeyPair dsa_key(const Fields& fields) {
  return {.public_key = {.type = KeyType::dsa,
                         .modulus = fields.number("Prime(p)"),
                         .order = fields.number("Subprime(q)"),
                         .base = fields.number("Base(g)"),
                         .value = fields.number("Public_value(y)")},
          .secret = fields.secret("Private_value(x)")};
}

KeyPair curve_key(const Fields& fields, Curve curve) {
  const CurveInfo& info = curve_info(curve);
  SecretBytes secret = fields.secret("PrivateKey");
  // Both tools drop a scalar's leading zeros. Nothing in the file checks the key, so one that is
  // shorter than chance allows is taken to be cut off.
  const std::size_t least = info.type == KeyType::ec ? info.size - 4 : info.size;
  if (secret.size() < least) throw std::runtime_error("its PrivateKey is cut short");
  return {.public_key = {.type = info.type, .curve = curve}, .secret = std::move(secret)};
}

// IANA's DNSSEC algorithm numbers.
KeyPair key_of(const Fields& fields, unsigned algorithm) {
  switch (algorithm) {
    case 1:
    case 5:
    case 7:
    case 8:
    case 10:
      return rsa_key(fields);
    case 3:
    case 6:
      return dsa_key(fields);
    case 13:
      return curve_key(fields, Curve::p256);
    case 14:
      return curve_key(fields, Curve::p384);
    case 15:
      return curve_key(fields, Curve::ed25519);
    case 16:
      return curve_key(fields, Curve::ed448);
    default:
      throw std::runtime_error(fmt::format("DNSSEC algorithm {} is not supported", algorithm));
  }
}

// BIND's own numbers for HMAC-MD5 and for HMAC-SHA1 to HMAC-SHA512.
bool is_hmac(unsigned algorithm) {
  return algorithm == 157 || (algorithm >= 161 && algorithm <= 165);
}

}  // namespace

std::optional<KeyFile> parse_bind_key(std::string_view text) {
  const Fields fields(text);
  if (!fields.find("Private-key-format")) return std::nullopt;
  if (fields.find("Engine") || fields.find("Label")) {
    throw std::runtime_error("it only points to a key that is kept in another token");
  }
  const std::string_view number = fields.find("Algorithm").value_or("");
  unsigned algorithm = 0;
  if (std::from_chars(number.begin(), number.end(), algorithm).ec != std::errc()) {
    throw std::runtime_error("its Algorithm line is missing or has no number");
  }
  if (is_hmac(algorithm)) return KeyFile{.hmac_key = fields.secret("Key")};
  return KeyFile{.private_key = checked_key_pair(key_of(fields, algorithm))};
}

}  // namespace qhsm::cli
