#pragma once

#include "common/login.hpp"
#include "tpm/backend.hpp"
#include "tpm/settings.hpp"

namespace qhsm::cli {

// They are authentic only if they are read after a login.
inline tpm::Settings tpm_settings_of(Token& token) {
  const store::Header header = token.store().header();
  if (header.backend != kTpmBackend.name) {
    throw std::runtime_error("token '" + header.label + "' is not a TPM token");
  }
  return tpm::decode_settings(header.backend_settings);
}

// An option's value, read by `parse`, whose refusal is a wrong usage.
template <class Parsed>
Parsed parsed_option(const Arguments& given, const std::string& name,
                     Parsed (*parse)(std::string_view)) {
  try {
    return parse(given.text(name));
  } catch (const Error& error) {
    throw UsageError(name + ": " + error.what());
  }
}

}  // namespace qhsm::cli
