#pragma once

#include <string_view>

#include "base/pkcs11.hpp"
#include "qhsm_version.hpp"

namespace qhsm::cryptoki {

inline constexpr std::string_view kManufacturer = "QuorumHSM";
inline constexpr CK_VERSION kVersion{QHSM_VERSION_MAJOR, QHSM_VERSION_MINOR};

}  // namespace qhsm::cryptoki
