#include "group/key_files.hpp"

#include "base/files.hpp"
#include "crypto/hedge.hpp"
#include "threshold/wire/key_file.hpp"

namespace qhsm::cli {
namespace {

SecretBytes make_seed(wire::KeyFileKind kind, const std::string& path) {
  SecretBytes seed(wire::kSeedSize);
  random_bytes("key file", seed.expose_for_write());
  write_file(path, wire::format_key_file(kind, seed.expose()).expose(), Readers::owner);
  return seed;
}

}  // namespace

wire::Identity make_admin_key(const std::string& path) {
  return wire::Identity(make_seed(wire::KeyFileKind::admin, path).expose());
}

wire::CustodianKey make_custodian_key(const std::string& path) {
  return wire::custodian_key_of(make_seed(wire::KeyFileKind::custodian, path).expose());
}

}  // namespace qhsm::cli
