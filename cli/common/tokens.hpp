// Naming a token on the command line.
#pragma once

#include "common/uri.hpp"
#include "framework/command.hpp"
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

}  // namespace qhsm::cli
