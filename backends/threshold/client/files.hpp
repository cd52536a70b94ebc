// The files that operators name: group files and private keys. Errors give the path.
#pragma once

#include "base/error.hpp"
#include "threshold/wire/history.hpp"

namespace qhsm::client {

// Runs `read`, and throws any Error of it as CKR_DATA_INVALID, with `path` before its text.
auto naming(const std::string& path, auto read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(CKR_DATA_INVALID, path + ": " + error.what());
  }
}

std::string read_text(const std::string& path);
// The first does not check signatures.
std::vector<wire::GroupFile> read_group_files(const std::string& path);
wire::History read_history(const std::string& path);

wire::Identity read_admin_key(const std::string& path);
SecretBytes read_custodian_key(const std::string& path);
// Each writes a new private key to a file that must not exist.
wire::Identity make_admin_key(const std::string& path);
wire::CustodianKey make_custodian_key(const std::string& path);

}  // namespace qhsm::client
