// What is derived from a program's commands for use outside it.
#pragma once

#include "framework/command.hpp"

namespace qhsm::cli {

// What may stand in place of the last of `words`, which is being typed; the program's name is not
// among them. The lone answers ":file" and ":dir" leave it to the shell.
std::vector<std::string> completions(const Program& program, const std::vector<std::string>& words);

// The COMMANDS section of the man page, in scdoc's markup.
std::string manual_section(const Program& program);

// A parameter's help with its choices and default.
std::string full_help(const Parameter& parameter);

}  // namespace qhsm::cli
