#pragma once

#include "threshold/node/directory.hpp"

namespace qhsm::node {

struct ServeOptions {
  std::string listen;    // Empty: the node's address in the group file.
  std::string metrics;   // Empty: none are served.
  unsigned threads = 0;  // 0: one for each core.
};

// Serves until SIGTERM or SIGINT. It takes over the process, which it makes undumpable.
void serve(const Directory& directory, const ServeOptions& options);

}  // namespace qhsm::node
