// Commands as data. The parser, --help, shell completion and the man pages all read these.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace qhsm::cli {

// The command line is wrong: exit code 2. Any other exception prints its text and gives 1.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Make one with argument(), option() or flag(). The shell completes a value by its name: files for
// one that ends in FILE, folders for DIR, and token labels for TOKEN.
struct Parameter {
  std::string name;        // "LABEL" for a positional argument, "--token" for an option.
  std::string value_name;  // Empty for a flag.
  std::string help;
  bool is_required = false;
  bool is_repeated = false;
  std::string fallback;
  std::vector<std::string> choices;

  bool is_positional() const { return !name.starts_with('-'); }
  Parameter required() const;
  Parameter optional() const;
  Parameter repeated() const;
  Parameter or_else(std::string value) const;
  // Matched in either letter case; Arguments holds the spelling given here.
  Parameter one_of(std::vector<std::string> values) const;
};

Parameter argument(std::string name, std::string help);  // Required unless made optional().
Parameter option(std::string name, std::string value_name, std::string help);
Parameter flag(std::string name, std::string help);

// What the user gave, by Parameter::name. The getters throw UsageError, naming the parameter, if it
// is absent and has no fallback, or if its value does not fit.
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values);

  // Given, or has a fallback.
  bool has(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  // Every value of a repeated parameter; none if it is absent.
  std::vector<std::string> texts(std::string_view name) const;
  std::uint64_t number(std::string_view name, std::uint64_t least, std::uint64_t most) const;
  double real(std::string_view name, double least, double most) const;
  // Takes either letter case, a leading 0x and colons between bytes.
  Bytes hex(std::string_view name) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

struct Command {
  std::string path;     // "doctor" or "token init". With no `run`, it heads a group: "token".
  std::string summary;  // One line, with a capital and no full stop.
  std::vector<Parameter> parameters;
  std::function<void(const Arguments&)> run;
  std::string details;  // Plain paragraphs, for --help and the man page.
};
using Commands = std::vector<Command>;

struct Program {
  std::string name;
  std::string summary;
  Commands commands;  // A group's head comes before its members.
  std::function<std::vector<std::string>()> token_labels;  // For completion; may be empty.
};

// The whole of main(). Returns 0 (done), 1 (failed) or 2 (wrong usage). It ignores SIGPIPE and
// turns core dumps off. Two first arguments serve packaging: `--complete WORD...` lists what may
// follow, and `--manual` prints the COMMANDS section of the man page for scdoc.
int run_program(const Program& program, int argc, const char* const* argv);

// For a program with no subcommands, whose name is `command.path`. `words` is its argv.
int run_command(const Command& command, const std::vector<std::string>& words);

}  // namespace qhsm::cli
