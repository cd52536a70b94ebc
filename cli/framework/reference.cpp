#include "framework/reference.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace qhsm::cli {
namespace {

using Words = std::vector<std::string>;

Words subcommands(const Program& program, const std::string& group) {
  const std::string prefix = group.empty() ? "" : group + " ";
  Words names;
  for (const Command& command : program.commands) {
    if (command.path.starts_with(prefix) &&
        command.path.find(' ', prefix.size()) == std::string::npos) {
      names.push_back(command.path.substr(prefix.size()));
    }
  }
  return names;
}

Words values_for(const Program& program, const Parameter& parameter) {
  if (parameter.value_name.ends_with("FILE")) return {":file"};
  if (parameter.value_name.ends_with("DIR")) return {":dir"};
  if (parameter.value_name == "TOKEN" && program.token_labels) return program.token_labels();
  return parameter.choices;
}

Words after_command(const Program& program, const Command& command,
                    std::span<const std::string> before, const std::string& typed) {
  const Parameter* awaiting_value = nullptr;
  std::size_t positionals_given = 0;
  for (const std::string& word : before) {
    const auto named = std::ranges::find(command.parameters, word, &Parameter::name);
    if (awaiting_value != nullptr) {
      awaiting_value = nullptr;
    } else if (!word.starts_with("--")) {
      ++positionals_given;
    } else if (named != command.parameters.end() && !named->value_name.empty()) {
      awaiting_value = &*named;
    }
  }
  if (awaiting_value != nullptr) return values_for(program, *awaiting_value);

  Words options;
  for (const Parameter& parameter : command.parameters) {
    if (!parameter.is_positional()) {
      options.push_back(parameter.name);
    } else if (!typed.starts_with('-') && (positionals_given-- == 0 || parameter.is_repeated)) {
      return values_for(program, parameter);
    }
  }
  options.emplace_back("--help");
  return options;
}

Words candidates(const Program& program, const Words& words) {
  std::string path;
  for (auto word = words.begin(); word + 1 < words.end(); ++word) {
    path += (path.empty() ? "" : " ") + *word;
    const auto command = std::ranges::find(program.commands, path, &Command::path);
    if (command == program.commands.end()) return {};
    if (command->run) {
      return after_command(program, *command, {word + 1, words.end() - 1}, words.back());
    }
  }
  return subcommands(program, path);
}

// One line a paragraph: scdoc would hand a line that starts with a dot to troff as a request.
std::string escaped(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool starts_line = out.empty() || out.back() == '\n';
    const bool wraps = text[i] == '\n' && !starts_line && !text.substr(i).starts_with("\n\n");
    const char c = wraps ? ' ' : text[i];
    if (starts_line && c == ' ') continue;
    if (c == '\\' || c == '*' || c == '_' ||
        (starts_line && std::string_view("#-.;[|]`").find(c) != std::string_view::npos)) {
      out += '\\';
    }
    out += c;
  }
  return out;
}

std::string marked_up(const Parameter& parameter) {
  const std::string value = "_" + escaped(parameter.value_name) + "_";
  if (parameter.is_positional()) return value + (parameter.is_repeated ? "..." : "");
  return "*" + parameter.name + "*" + (parameter.value_name.empty() ? "" : " " + value);
}

}  // namespace

Words completions(const Program& program, const Words& words) {
  if (words.empty()) return {};
  Words found = candidates(program, words);
  if (found == Words{":file"} || found == Words{":dir"}) return found;
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return found;
}

std::string full_help(const Parameter& parameter) {
  std::string help = parameter.help;
  if (!parameter.choices.empty()) help += fmt::format(": {}", fmt::join(parameter.choices, ", "));
  if (!parameter.fallback.empty()) help += fmt::format(" (default: {})", parameter.fallback);
  return help;
}

std::string manual_section(const Program& program) {
  std::string out = "# COMMANDS\n";
  for (const Command& command : program.commands) {
    if (!command.run) continue;
    out += fmt::format("\n## {} {}\n\n*{} {}*", program.name, command.path, program.name,
                       command.path);
    for (const Parameter& parameter : command.parameters) {
      if (parameter.is_required) {
        out += " " + marked_up(parameter);
      } else if (parameter.is_positional()) {
        out += " [" + marked_up(parameter) + "]";
      }
    }
    out += fmt::format(" [options]\n\n{}.\n", escaped(command.summary));
    if (!command.details.empty()) out += "\n" + escaped(command.details) + "\n";
    for (const Parameter& parameter : command.parameters) {
      out += fmt::format("\n{}\n\t{}\n", marked_up(parameter), escaped(full_help(parameter)));
    }
  }
  return out;
}

}  // namespace qhsm::cli
