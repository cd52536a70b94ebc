// A token that opens only on one TPM, in one boot state. After login it works as a hedged token
// does, unless its keys are resident in the chip.
#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

// Besides the options that it declares, provision() takes the flag "unattended": see tpm::Settings.
extern const BackendKind kTpmBackend;

}  // namespace qhsm
