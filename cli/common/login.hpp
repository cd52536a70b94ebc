// Logging in to a token with a PIN from the command line's sources.
#pragma once

#include "common/tokens.hpp"
#include "framework/terminal.hpp"

namespace qhsm::cli {

const SecretSource& source_of(Role role);

// Runs `attempt`, which tries a PIN of that role. A refusal then names the token and the next step.
void try_pin(Token& token, Role role, const std::function<void()>& attempt);

// With the PIN or recovery key from `source`, by default the role's own.
void log_in(const Arguments& given, Token& token, Role role = Role::user);
void log_in(const Arguments& given, Token& token, Role role, const SecretSource& source);

// For work that any role may do: `own` with --pin-file, --so, --so-pin-file and
// --recovery-key-file, and the role that those choose. It is the user unless an option names
// another, or only another's variable is set.
std::vector<Parameter> with_any_login(std::vector<Parameter> own);
Role chosen_role(const Arguments& given, const store::Header& token);
void log_in_as_any(const Arguments& given, Token& token);

// For work that the user may not do: the SO, unless only the recovery key is offered.
void log_in_as_officer(const Arguments& given, Token& token);

}  // namespace qhsm::cli
