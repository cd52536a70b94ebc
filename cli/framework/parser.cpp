// The only file that includes CLI11, which is slow to compile.
#include <fmt/core.h>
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

struct Declared {
  const Command* command;
  CLI::App* app;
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
  throw UsageError(fmt::format(
      "{} cannot be '{}'; {}", parameter.name, value,
      full_help(option(parameter.name, "", "choose one of").one_of(parameter.choices))));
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
int guarded(const std::string& name, const std::string& help_command,
            const std::function<void()>& body) {
  const auto complain = [&](std::string_view why) {
    std::fflush(stdout);
    remark(fmt::format("{}: {}", name, why));
  };
  try {
    body();
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return kDone;
    complain("cannot write to standard output");
    return kFailed;
  } catch (const UsageError& error) {
    complain(error.what());
    remark(fmt::format("Run '{} --help' for usage.", help_command));
    return kWrongUsage;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailed;
  }
}

int parse_and_run(CLI::App& root, const std::vector<Declared>& commands, int argc,
                  const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  std::string help_command = root.get_name();
  return guarded(root.get_name(), help_command, [&] {
    std::string problem;
    try {
      root.parse(argc, argv);
    } catch (const CLI::Success& request) {
      root.exit(request);
      return;
    } catch (const CLI::ParseError& error) {
      problem = error.what();
    }
    const Declared* reached = nullptr;
    for (const Declared& declared : commands) {
      if (declared.app->parsed()) reached = &declared;
    }
    if (reached != nullptr && reached->app != &root) help_command += " " + reached->command->path;
    if (reached == nullptr || !reached->command->run) {
      const CLI::App& group = reached == nullptr ? root : *reached->app;
      const std::vector<std::string> unknown = group.remaining();
      problem = unknown.empty() ? "name a command" : "'" + unknown.front() + "' is not a command";
      const char* separator = "; the commands are ";
      for (const CLI::App* member : group.get_subcommands({})) {
        problem += std::exchange(separator, ", ") + member->get_name();
      }
    }
    if (!problem.empty()) throw UsageError(problem);
    reached->command->run(arguments_of(*reached));
  });
}

}  // namespace

int run_program(const Program& program, int argc, const char* const* argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--manual") {
    return guarded(program.name, program.name, [&] { print_raw(manual_section(program)); });
  }
  if (first == "--complete") {
    return guarded(program.name, program.name, [&] {
      for (const std::string& word : completions(program, {argv + 2, argv + argc})) say(word);
    });
  }

  CLI::App root(program.summary, program.name);
  root.set_version_flag("--version", program.name + " " QHSM_VERSION);
  root.require_subcommand(0, 1);
  std::vector<Declared> commands;
  for (const Command& command : program.commands) {
    const std::size_t space = command.path.find(' ');
    CLI::App* group =
        space == std::string::npos ? &root : root.get_subcommand(command.path.substr(0, space));
    CLI::App* app = group->add_subcommand(command.path.substr(space + 1), command.summary);
    declare(*app, command);
    commands.push_back({&command, app});
  }
  return parse_and_run(root, commands, argc, argv);
}

int run_command(const Command& command, int argc, const char* const* argv) {
  CLI::App root(command.summary, command.path);
  root.set_version_flag("-v,--version", QHSM_VERSION);
  declare(root, command);
  return parse_and_run(root, {{&command, &root}}, argc, argv);
}

}  // namespace qhsm::cli
