#pragma once

#include "admin/stored_keys.hpp"

namespace qhsm::cli {

// Throws if the key may not leave `from` for `to`: a key that cannot be exported moves only to a
// token that protects it at least as well.
void check_move(Token& from, const StoredKey& key, Token& to);

// After check_move, with the user logged in to both: copies the key with its companions and their
// chain, proves the stored copy by using it, and only then destroys the original. Returns the
// copy's attributes.
Attributes move_key(Token& from, const StoredKey& key, Token& to);

}  // namespace qhsm::cli
