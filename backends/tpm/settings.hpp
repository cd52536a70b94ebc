// What a token records about its TPM.
#pragma once

#include "qhsm/backend.hpp"
#include "tpm/address.hpp"
#include "tpm/pcrs.hpp"

namespace qhsm::tpm {

struct Settings {
  std::string tcti{kDefaultTcti};
  Bytes root_name;
  Pcrs pcrs;
  bool resident = false;
  // Sealed objects are exempt from lockout, so power cuts cannot block them. For a secret with no
  // PIN: it does not limit guessing.
  bool unattended = false;

  // Throws CKR_DEVICE_ERROR if the stored string is not acceptable.
  Address address() const;
};

Bytes encode(const Settings& settings);
// Throws CKR_DEVICE_ERROR, or CKR_TOKEN_NOT_RECOGNIZED for a later format.
Settings decode_settings(ByteView encoded);

struct Binding {
  Settings settings;
  std::vector<Fact> notices;
};

// `before`, tied to the TPM and boot state of this moment, or to those in the options "tcti" and
// "pcrs". The pinned storage root stays, unless it is gone and `may_change_chip`.
Binding bind(const Settings& before, const BackendOptions& options, bool may_change_chip = false);

}  // namespace qhsm::tpm
