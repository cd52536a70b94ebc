#include "framework/terminal.hpp"

#include <fmt/core.h>
#include <openssl/ui.h>
#include <strings.h>
#include <termios.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/owned.hpp"

namespace qhsm::cli {
namespace {

constexpr int kLongestSecret = 1024;
constexpr std::size_t kLargestSecretFile = 64 * 1024;

const char* from_environment(const SecretSource& source) {
  const char* value = secure_getenv(source.variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

SecretBytes from_file(const std::string& path, const SecretSource& source) {
  const SecretBytes content = plain_text(read_file(path, kLargestSecretFile).expose(), path);
  std::string_view rest = text_of(content.expose());
  std::string_view secret;
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    if (!secret.empty()) {
      throw std::runtime_error(
          fmt::format("{} has several lines; it must hold the {} alone", path, source.what));
    }
    secret = line;
  }
  if (secret.empty()) {
    throw std::runtime_error(fmt::format("{} is empty; it must hold the {}", path, source.what));
  }
  if (secret.find('\0') != std::string_view::npos) {
    throw std::runtime_error(path + " holds zero bytes; save it as UTF-8 text");
  }
  // Either guess could set a PIN that its owner cannot type, or spend one of their tries.
  if (std::strchr(" \t", secret.front()) != nullptr ||
      std::strchr(" \t", secret.back()) != nullptr) {
    throw std::runtime_error(fmt::format(
        "{} has white space around the {}; remove it or, if it belongs there, use {} or the prompt",
        path, source.what, source.variable));
  }
  return SecretBytes(bytes_of(secret));
}

SecretBytes from_prompt(const SecretSource& source, std::string_view owner, bool twice) {
  if (isatty(STDIN_FILENO) == 0) {
    throw UsageError(fmt::format("the {} is needed: give {} FILE, set {} or run on a terminal",
                                 source.what, source.option, source.variable));
  }
  const std::string prompt = fmt::format("Enter the {}{}{}: ", source.what,
                                         owner.empty() ? "" : " for ", printable(owner));
  SecretBytes first(kLongestSecret + 1);
  SecretBytes second(kLongestSecret + 1);
  const auto text = [](SecretBytes& bytes) {
    return reinterpret_cast<char*>(bytes.expose_for_write().data());
  };
  // OpenSSL's prompt returns when it is interrupted, so this is undone. It would itself turn the
  // echo off only after it has printed, which shows the answer of a quick script.
  termios before{};
  tcgetattr(STDIN_FILENO, &before);
  termios quiet = before;
  quiet.c_lflag &= ~tcflag_t{ECHO};
  tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
  const OnExit restore([&] { tcsetattr(STDIN_FILENO, TCSANOW, &before); });
  const Owned<UI, UI_free> dialogue(UI_new());
  if (!dialogue) throw std::bad_alloc();
  UI_add_input_string(dialogue.get(), prompt.c_str(), 0, text(first), 1, kLongestSecret);
  if (twice) UI_add_input_string(dialogue.get(), "Again: ", 0, text(second), 1, kLongestSecret);
  if (UI_process(dialogue.get()) != 0) {
    throw std::runtime_error(fmt::format("no {} was entered", source.what));
  }
  first.resize(std::strlen(text(first)));
  second.resize(std::strlen(text(second)));
  if (twice && !same_secret(first.expose(), second.expose())) {
    throw std::runtime_error("the two entries differ; nothing was changed");
  }
  return first;
}

SecretBytes obtain(const Arguments& given, const SecretSource& source, std::string_view owner,
                   bool twice) {
  if (given.has(source.option)) return from_file(given.text(source.option), source);
  if (const char* value = from_environment(source)) return SecretBytes(bytes_of(value));
  return from_prompt(source, owner, twice);
}

void show_status(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%s", line.c_str());
}

}  // namespace

Parameter secret_option(const SecretSource& source) {
  return option(
      source.option, "FILE",
      fmt::format("File with the {}; else {}, else a prompt", source.what, source.variable));
}

bool is_supplied(const Arguments& given, const SecretSource& source) {
  return given.has(source.option) || from_environment(source) != nullptr;
}

SecretBytes read_secret(const Arguments& given, const SecretSource& source,
                        std::string_view owner) {
  return obtain(given, source, owner, false);
}

SecretBytes read_new_secret(const Arguments& given, const SecretSource& source,
                            std::string_view owner) {
  return obtain(given, source, owner, true);
}

Parameter yes_flag() { return flag("--yes", "Do not ask first"); }

void confirm(const Arguments& given, std::string_view action) {
  if (given.has("--yes")) return;
  if (isatty(STDIN_FILENO) == 0) {
    throw UsageError(fmt::format("{}? There is no terminal to ask on; add --yes", action));
  }
  std::fprintf(stderr, "%s? [y/N] ", printable(action).c_str());
  std::string answer;
  std::getline(std::cin, answer);
  if (strcasecmp(answer.c_str(), "y") != 0 && strcasecmp(answer.c_str(), "yes") != 0) {
    throw std::runtime_error("cancelled; nothing was changed");
  }
}

Progress::Progress(std::string_view activity) : activity_(printable(activity)) {
  show_status(activity_ + "...");
}

Progress::~Progress() { show_status(""); }

void Progress::update(std::size_t done, std::size_t total) {
  const std::size_t percent = total == 0 ? 100 : done * 100 / total;
  if (std::exchange(shown_percent_, percent) == percent) return;
  show_status(fmt::format("{}: {} of {}", activity_, done, total));
}

}  // namespace qhsm::cli
