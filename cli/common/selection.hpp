// Naming a key or certificate on the command line.
#pragma once

#include "admin/stored_keys.hpp"
#include "common/login.hpp"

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

// The same, for what may be public. Only a login shows that it has not been tampered with, so these
// log in if the PIN is at hand, and ask for it only if nothing matches without.
PublicKey public_key_to_show(const Arguments& given, const Selection& selection);
Item certificate_to_show(const Arguments& given, const Selection& selection);

struct SelectedKey {
  Token& token;
  StoredKey key;
};
// The key that "KEY" names, with its token logged in to as the user.
SelectedKey open_key(const Arguments& given);

// --out, and its path: "-" if it is not given. Throws if the file exists.
Parameter out_option();
std::string out_path(const Arguments& given);

// After a listing: throws if it had to leave objects out.
void require_undamaged(Token& token, std::size_t damaged);

}  // namespace qhsm::cli
