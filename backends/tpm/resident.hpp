#pragma once

#include "tpm/settings.hpp"

namespace qhsm::tpm {

// RSA-2048 and P-256 keys that only the TPM can use. The token stores each one wrapped by the
// storage root, with a random password; it is loaded for one operation at a time.
std::unique_ptr<KeyHolder> resident_key_holder(const Settings& settings);

}  // namespace qhsm::tpm
