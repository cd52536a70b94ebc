#include "formats/names.hpp"

#include <fmt/core.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cctype>

#include "formats/der.hpp"
#include "formats/text.hpp"
#include "framework/command.hpp"

namespace qhsm::cli {
namespace {

// A backslash takes the next character as it is or, in RFC 4514's form, two hex digits as a byte.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      parts.emplace_back();
    } else if (text[i] != '\\' || i + 1 == text.size()) {
      parts.back() += text[i];
    } else if (const auto byte = from_hex(text.substr(i + 1, 2)); byte && separator == ',') {
      parts.back() += text_of(*byte);
      i += 2;
    } else {
      parts.back() += text[++i];
    }
  }
  return parts;
}

int field_named(std::string field) {
  if (const int nid = OBJ_txt2nid(field.c_str()); nid != NID_undef) return nid;
  for (char& c : field) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return OBJ_txt2nid(field.c_str());
}

// Removes the prefix that states the type, if there is one.
int take_type(std::string_view& name) {
  constexpr std::pair<std::string_view, int> kPrefixes[] = {
      {"DNS:", GEN_DNS}, {"IP:", GEN_IPADD}, {"email:", GEN_EMAIL}, {"URI:", GEN_URI}};
  for (const auto& [prefix, type] : kPrefixes) {
    if (take_prefix(name, prefix)) return type;
  }
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(
      a2i_IPADDRESS(std::string(name).c_str()));
  if (address) return GEN_IPADD;
  if (name.find("://") != name.npos) return GEN_URI;
  return name.find('@') != name.npos ? GEN_EMAIL : GEN_DNS;
}

}  // namespace

Bytes encode_subject(std::string_view text) {
  const bool is_openssl_form = text.starts_with('/');
  std::vector<std::string> parts = is_openssl_form ? split(text.substr(1), '/') : split(text, ',');
  if (!is_openssl_form) std::ranges::reverse(parts);
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  for (const std::string_view part : parts) {
    const std::size_t equals = part.find('=');
    const int nid = field_named(std::string(trimmed(part.substr(0, equals))));
    const ByteView value = bytes_of(equals == part.npos ? "" : trimmed(part.substr(equals + 1)));
    if (nid == NID_undef || value.empty() ||
        X509_NAME_add_entry_by_NID(name.get(), nid, MBSTRING_UTF8, value.data(),
                                   static_cast<int>(value.size()), -1, 0) != 1) {
      throw UsageError(fmt::format(
          "'{}' is not a valid part of a subject; write it as in 'CN=example.org,O=A\\, Inc.,C=NL'",
          part));
    }
  }
  return to_der(i2d_X509_NAME, name.get());
}

Bytes encode_alternative_name(const std::string& text) {
  std::string_view value = text;
  const int type = take_type(value);
  const bool is_plain = !value.empty() && std::ranges::all_of(value, [&](char c) {
    return c > ' ' && c <= '~' && (type == GEN_URI || c != ',') && (type != GEN_DNS || c != ':');
  });
  const Owned<GENERAL_NAME, GENERAL_NAME_free> name(
      a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, std::string(value).c_str(), 0));
  if (is_plain && name) return to_der(i2d_GENERAL_NAME, name.get());
  throw UsageError(fmt::format(
      "'{}' is not one host name, IP address, mail address or URI in ASCII; repeat --san for each",
      text));
}

}  // namespace qhsm::cli
