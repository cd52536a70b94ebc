// `pkcs11:` URIs (RFC 7512).
#pragma once

#include "object/attributes.hpp"
#include "store/profile.hpp"

namespace qhsm::cli {

// What a URI asks for. Its manufacturer, model and module are ignored, so that one written for
// another module still names a token that was imported from there.
struct Uri {
  std::optional<std::string> token_label;
  std::optional<std::string> serial;
  std::optional<CK_SLOT_ID> slot;
  Attributes object;  // Any of CKA_CLASS, CKA_LABEL and CKA_ID.

  bool names_token() const { return token_label || serial || slot; }
};

// None if `text` does not start with "pkcs11:". Throws UsageError if it is malformed or has a PIN.
std::optional<Uri> parse_uri(const std::string& text);

// With no `object`, the token's own.
std::string uri_of(const store::Profile& token, const Attributes& object = {});

}  // namespace qhsm::cli
