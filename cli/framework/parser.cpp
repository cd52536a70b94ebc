// The only file that includes CLI11, which is slow to compile.
#include <fmt/ranges.h>
#include <strings.h>
#include <sys/resource.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>

#include "framework/output.hpp"
#include "framework/reference.hpp"
#include "qhsm_version.hpp"

namespace qhsm::cli {
namespace {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// The program, a group or a command, with its parser.
struct Declared {
  const Command* command;
  CLI::App* app;
  std::string full_name;  // "qhsm token init".
};

void declare(CLI::App& app, const Command& command) {
  app.footer(command.details);
  for (const Parameter& parameter : command.parameters) {
    if (parameter.value_name.empty()) {
      app.add_flag(parameter.name)->description(parameter.help)->disable_flag_override();
      continue;
    }
    CLI::Option* option = app.add_option(parameter.name)->description(full_help(parameter));
    option->required(parameter.is_required);
    if (!parameter.is_positional()) option->type_name(parameter.value_name);
    if (!parameter.is_repeated) continue;
    option->take_all();
    if (parameter.is_positional()) option->expected(1, -1)->allow_extra_args();
  }
}

std::string chosen(const Parameter& parameter, const std::string& value) {
  if (parameter.choices.empty()) return value;
  for (const std::string& choice : parameter.choices) {
    if (strcasecmp(choice.c_str(), value.c_str()) == 0) return choice;
  }
  throw UsageError(fmt::format("{} cannot be '{}'; choose one of: {}", parameter.name, value,
                               fmt::join(parameter.choices, ", ")));
}

Arguments arguments_of(const Declared& declared) {
  Arguments given;
  for (const Parameter& parameter : declared.command->parameters) {
    std::vector<std::string> values = declared.app->get_option(parameter.name)->results();
    for (std::string& value : values) value = chosen(parameter, value);
    if (values.empty() && !parameter.fallback.empty()) values.push_back(parameter.fallback);
    if (!values.empty()) given.set(parameter.name, std::move(values));
  }
  return given;
}

// Runs `body`, and turns what it throws into a message and an exit code.
int guarded(const std::string& full_name, const std::function<void()>& body) {
  const std::string program = full_name.substr(0, full_name.find(' '));
  try {
    body();
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return kDone;
    remark(program + ": cannot write to standard output");
    return kFailed;
  } catch (const UsageError& error) {
    remark(program + ": " + error.what());
    remark(fmt::format("Run '{} --help' for usage.", full_name));
    return kWrongUsage;
  } catch (const std::exception& error) {
    remark(program + ": " + error.what());
    return kFailed;
  }
}

std::string missing_command(const CLI::App& group) {
  std::vector<std::string> members;
  for (const CLI::App* member : group.get_subcommands({})) members.push_back(member->get_name());
  const std::vector<std::string> unknown = group.remaining();
  return fmt::format("{}; the commands are {}",
                     unknown.empty() ? "name a command" : "'" + unknown[0] + "' is not a command",
                     fmt::join(members, ", "));
}

// The program comes first in `all`, and a group before its members.
int parse_and_run(const std::vector<Declared>& all, int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  CLI::App& root = *all.front().app;
  std::string problem;
  try {
    root.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return guarded(root.get_name(), [&] { root.exit(help_or_version); });
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  const Declared* innermost = &all.front();
  for (const Declared& declared : all) {
    if (declared.app->parsed()) innermost = &declared;
  }
  return guarded(innermost->full_name, [&] {
    if (!innermost->command->run) throw UsageError(missing_command(*innermost->app));
    if (!problem.empty()) throw UsageError(problem);
    innermost->command->run(arguments_of(*innermost));
  });
}

}  // namespace

int run_program(const Program& program, int argc, const char* const* argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--manual") {
    return guarded(program.name, [&] { print_raw(manual_section(program)); });
  }
  if (first == "--complete") {
    return guarded(program.name, [&] {
      for (const std::string& word : completions(program, {argv + 2, argv + argc})) say(word);
    });
  }

  CLI::App root(program.summary, program.name);
  root.set_version_flag("--version", program.name + " " QHSM_VERSION);
  root.require_subcommand(0, 1);
  const Command top;
  std::vector<Declared> all{{&top, &root, program.name}};
  for (const Command& command : program.commands) {
    const std::size_t space = command.path.find(' ');
    CLI::App* group =
        space == std::string::npos ? &root : root.get_subcommand(command.path.substr(0, space));
    CLI::App* app = group->add_subcommand(command.path.substr(space + 1), command.summary);
    declare(*app, command);
    all.push_back({&command, app, program.name + " " + command.path});
  }
  return parse_and_run(all, argc, argv);
}

int run_command(const Command& command, const std::vector<std::string>& words) {
  CLI::App root(command.summary, command.path);
  root.set_version_flag("-v,--version", QHSM_VERSION);
  declare(root, command);
  std::vector<const char*> argv;
  argv.reserve(words.size());
  for (const std::string& word : words) argv.push_back(word.c_str());
  return parse_and_run({{&command, &root, command.path}}, static_cast<int>(argv.size()),
                       argv.data());
}

}  // namespace qhsm::cli
