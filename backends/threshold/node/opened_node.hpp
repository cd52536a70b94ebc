#pragma once

#include "store/store.hpp"
#include "threshold/node/directory.hpp"

namespace qhsm::node {

// A node's store, unlocked.
struct OpenedNode {
  // With a recovery key, as text, the store opens without its device.
  explicit OpenedNode(const Directory& directory, ByteView recovery_key = {});

  // The state of the backend that holds whole keys. It is valid for as long as this object.
  std::shared_ptr<Vault> backend_vault();

  store::Store store;
  const BackendKind* kind = nullptr;
  std::unique_ptr<Backend> backend;
  std::shared_ptr<const wire::Identity> identity;
};

}  // namespace qhsm::node
