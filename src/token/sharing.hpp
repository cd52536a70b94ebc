// Keys that several tokens use. The token that made a key publishes its attributes, with those of
// the public keys and certificates that have its CKA_ID, through the backend. The others show them
// as objects in memory that cannot be changed. Neither call throws: both log what goes wrong.
#pragma once

#include "token/token.hpp"

namespace qhsm {

// After stored objects with these IDs have changed.
void publish_keys(Token& token, const std::set<Bytes>& ids);

// Asks the backend at most once a second. Returns whether it did.
bool fetch_shared_keys(Token& token);

}  // namespace qhsm
