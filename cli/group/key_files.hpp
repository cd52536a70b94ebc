#pragma once

#include "threshold/wire/custodian.hpp"

namespace qhsm::cli {

// Each writes a new private key to a file that must not exist.
wire::Identity make_admin_key(const std::string& path);
wire::CustodianKey make_custodian_key(const std::string& path);

}  // namespace qhsm::cli
