#include "threshold/client/files.hpp"

#include "base/files.hpp"
#include "crypto/hedge.hpp"
#include "threshold/wire/key_file.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::client {
namespace {

constexpr std::size_t kMaxTextSize = 64 * kMiB;

SecretBytes read_key(wire::KeyFileKind kind, const std::string& path) {
  const SecretBytes text = plain_text(read_file(path).expose(), path);
  return naming(path, [&] { return wire::parse_key_file(kind, text.expose()); });
}

SecretBytes make_seed(wire::KeyFileKind kind, const std::string& path) {
  SecretBytes seed(wire::kSeedSize);
  random_bytes("key file", seed.expose_for_write());
  write_file(path, wire::format_key_file(kind, seed.expose()).expose(), Readers::owner);
  return seed;
}

}  // namespace

std::string read_text(const std::string& path) {
  return std::string(text_of(plain_text(read_file(path, kMaxTextSize).expose(), path).expose()));
}

std::vector<wire::GroupFile> read_group_files(const std::string& path) {
  const std::string text = read_text(path);
  return naming(path, [&] { return wire::parse_group(text); });
}

wire::History read_history(const std::string& path) {
  const std::vector<wire::GroupFile> files = read_group_files(path);
  return naming(path, [&] { return wire::History(files); });
}

wire::Identity read_admin_key(const std::string& path) {
  return wire::Identity(read_key(wire::KeyFileKind::admin, path).expose());
}

SecretBytes read_custodian_key(const std::string& path) {
  return read_key(wire::KeyFileKind::custodian, path);
}

wire::Identity make_admin_key(const std::string& path) {
  return wire::Identity(make_seed(wire::KeyFileKind::admin, path).expose());
}

wire::CustodianKey make_custodian_key(const std::string& path) {
  return wire::custodian_key_of(make_seed(wire::KeyFileKind::custodian, path).expose());
}

}  // namespace qhsm::client
