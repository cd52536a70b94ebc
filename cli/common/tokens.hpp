// Naming a token on the command line, and logging in to it.
#pragma once

#include "common/uri.hpp"
#include "framework/terminal.hpp"
#include "token/directory.hpp"

namespace qhsm::cli {

// The tokens that the module would show to this user.
TokenDirectory& token_directory();
std::vector<std::string> token_labels();

// The positional "TOKEN".
Parameter token_argument();

// By label or URI. Throws, naming the tokens that there are, unless exactly one matches. The token
// lives as long as the program.
Token& find_token(const std::string& name);
Token& find_token(const Uri& uri);

CK_SLOT_ID slot_of(Token& token);
std::string label_of(Token& token);

// Throws if the label is not valid or a token has it.
void require_free_label(const std::string& label);

// A Unix group, by name or number.
gid_t group_named(const std::string& name);
std::string name_of_group(gid_t group);

const SecretSource& source_of(Role role);

// With the PIN or recovery key from `source`, by default the role's own. A refusal names the token
// and the next step.
void log_in(const Arguments& given, Token& token, Role role = Role::user);
void log_in(const Arguments& given, Token& token, Role role, const SecretSource& source);

// For work that any role may do: `own` with --pin-file, --so, --so-pin-file and
// --recovery-key-file, and the role that those choose. It is the user unless an option names
// another, or only another's variable is set.
std::vector<Parameter> with_any_login(std::vector<Parameter> own);
Role chosen_role(const Arguments& given, const store::Header& token);
void log_in_as_any(const Arguments& given, Token& token);

}  // namespace qhsm::cli
