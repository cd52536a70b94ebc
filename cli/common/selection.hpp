// Naming a key or certificate on the command line.
#pragma once

#include "admin/stored_keys.hpp"
#include "common/tokens.hpp"

namespace qhsm::cli {

Parameter token_option();

// `own` after the positional `name` ("KEY" or "CERT") and before --token, --id and --pin-file.
std::vector<Parameter> with_selection(const std::string& name, std::vector<Parameter> own = {});

struct Selection {
  Token& token;
  Attributes wanted;
};
Selection selection_of(const Arguments& given, const std::string& name);

// These throw unless exactly one matches, and then give the URIs to choose from.
StoredKey one_key(const Selection& selection);
Item one_certificate(const Selection& selection);

struct SelectedKey {
  Token& token;
  StoredKey key;
};
// The key that "KEY" names, with its token logged in to as the user.
SelectedKey open_key(const Arguments& given);

// For reading public objects. Only a login shows that they have not been tampered with, so this
// logs in if the PIN is at hand, and asks for it only if nothing matches without.
void log_in_if_useful(const Arguments& given, const Selection& selection);

// Writes to --out, or else to standard output.
Parameter out_option();
std::string out_path(const Arguments& given);

// After a listing: throws if it had to leave objects out.
void require_undamaged(Token& token, std::size_t damaged);

}  // namespace qhsm::cli
