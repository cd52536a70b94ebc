#pragma once

#include "threshold/client/call.hpp"
#include "threshold/wire/key_messages.hpp"

namespace qhsm::client {

// The lists of the first k nodes to finish theirs, of which at least one is honest, one after the
// other and unchecked. Otherwise it fails the call.
std::vector<wire::KeyInfo> list_keys(Call& call, bool skip_own);

}  // namespace qhsm::client
