#include "common/uri.hpp"

#include <p11-kit/uri.h>

#include <algorithm>
#include <cstdlib>

#include "base/owned.hpp"
#include "formats/text.hpp"
#include "framework/command.hpp"

namespace qhsm::cli {
namespace {

using ParsedUri = Owned<P11KitUri, p11_kit_uri_free>;

ParsedUri new_uri() {
  ParsedUri uri(p11_kit_uri_new());
  if (!uri) throw std::bad_alloc();
  return uri;
}

// p11-kit leaves a field that the URI does not have as zeros.
std::optional<std::string> unpadded(ByteView field) {
  if (field.front() == 0) return std::nullopt;
  const std::string_view text = text_of(field);
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

void pad(MutableBytes field, std::string_view text) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(text.substr(0, field.size()), field.begin());
}

}  // namespace

std::optional<Uri> parse_uri(const std::string& text) {
  if (!same_ignoring_case(text.substr(0, text.find(':') + 1), "pkcs11:")) return {};
  const ParsedUri parsed = new_uri();
  const int result = p11_kit_uri_parse(text.c_str(), P11_KIT_URI_FOR_ANY, parsed.get());
  if (result != P11_KIT_URI_OK) {
    throw UsageError(std::string("the URI is malformed: ") + p11_kit_uri_message(result));
  }
  // Ignoring a misspelt part would widen what the URI matches.
  if (p11_kit_uri_any_unrecognized(parsed.get()) != 0) {
    throw UsageError("the URI has a part that is unknown or too long; see 'qhsm key list'");
  }
  if (p11_kit_uri_get_pin_value(parsed.get()) != nullptr) {
    throw UsageError("other users can see a pin-value; give the PIN with --pin-file or QHSM_PIN");
  }
  const CK_TOKEN_INFO* token = p11_kit_uri_get_token_info(parsed.get());
  Uri uri{.token_label = unpadded(token->label), .serial = unpadded(token->serialNumber)};
  const CK_SLOT_ID slot = p11_kit_uri_get_slot_id(parsed.get());
  if (slot != CK_UNAVAILABLE_INFORMATION) uri.slot = slot;
  for (const CK_ATTRIBUTE_TYPE type : {CKA_LABEL, CKA_ID}) {
    if (const CK_ATTRIBUTE* part = p11_kit_uri_get_attribute(parsed.get(), type)) {
      uri.object.set_bytes(type,
                           {static_cast<const std::uint8_t*>(part->pValue), part->ulValueLen});
    }
  }
  if (const CK_ATTRIBUTE* part = p11_kit_uri_get_attribute(parsed.get(), CKA_CLASS)) {
    uri.object.set_number(CKA_CLASS, *static_cast<const CK_OBJECT_CLASS*>(part->pValue));
  }
  return uri;
}

std::string uri_of(const store::Profile& token, const Attributes& object) {
  const ParsedUri uri = new_uri();
  CK_TOKEN_INFO* info = p11_kit_uri_get_token_info(uri.get());
  pad(info->label, token.label);
  pad(info->serialNumber, token.serial);
  for (const CK_ATTRIBUTE_TYPE type : {CKA_LABEL, CKA_ID}) {
    Bytes value = to_bytes(object.bytes(type));
    CK_ATTRIBUTE part{type, value.data(), value.size()};
    if (!value.empty()) p11_kit_uri_set_attribute(uri.get(), &part);
  }
  if (std::optional<CK_OBJECT_CLASS> object_class = object.number(CKA_CLASS)) {
    CK_ATTRIBUTE part{CKA_CLASS, &*object_class, sizeof *object_class};
    p11_kit_uri_set_attribute(uri.get(), &part);
  }
  char* text = nullptr;
  if (p11_kit_uri_format(uri.get(), P11_KIT_URI_FOR_OBJECT_ON_TOKEN, &text) != P11_KIT_URI_OK) {
    throw std::bad_alloc();
  }
  return Owned<char, std::free>(text).get();
}

}  // namespace qhsm::cli
