// A node's folder:
//   node.db     the encrypted store: identity, group files, shares, audit log
//   credential  the key that opens it, unless that is kept elsewhere or in a TPM
//   pid         the daemon's process id, locked while it runs and removed when it stops
#pragma once

#include <filesystem>

#include "qhsm/backend.hpp"
#include "threshold/wire/group_file.hpp"

namespace qhsm::node {

struct Directory {
  std::filesystem::path path;
  // If empty: `credential` in systemd's $CREDENTIALS_DIRECTORY if that is set, else in the folder.
  std::filesystem::path credential_file;
  // Those that may guard the store and hold whole keys. Hedged is always there.
  BackendList backends;
};

inline std::filesystem::path store_path(const Directory& directory) {
  return directory.path / "node.db";
}

struct NewNode {
  std::string backend = "hedged";
  BackendOptions options;
  std::uint32_t audit_limit_mib = 64;
};

struct CreatedNode {
  wire::IdentityKey identity{};
  SecretBytes recovery_key;  // As text, and only if a device guards the store.
};

// Makes the folder if need be, and a new identity in it. Never replaces a node.
CreatedNode create_node(const Directory& directory, const NewNode& wanted = {});

// Needs no credential.
wire::IdentityKey node_identity(const Directory& directory);

// Pins a group that lists this node, given all its files. For a node that has joined, it takes the
// later files of the same group. The daemon must not be running.
void join_group(const Directory& directory, std::span<const wire::GroupFile> files);

// Puts the store under its device anew, with these options. If `recovery_key` is empty, the device
// must still open the store.
void reseal_node(const Directory& directory, BackendOptions options, ByteView recovery_key);

// The daemon's process id, or 0 if none runs. A file left by a crash does not count.
int running_daemon(const std::filesystem::path& folder);

}  // namespace qhsm::node
