#include "base/log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <syslog.h>

#include <array>
#include <atomic>
#include <clocale>
#include <cstdlib>
#include <ctime>
#include <cwchar>
#include <cwctype>

#include "base/owned.hpp"

namespace qhsm {
namespace {

constexpr unsigned kLinesPerSecond = 100;

// Each severity has its own allowance, so that a caller's mistakes cannot drown out an error.
bool within_rate(Severity severity, std::time_t now) {
  struct Allowance {
    std::atomic<std::time_t> second;
    std::atomic<unsigned> lines;
  };
  static constinit std::array<Allowance, 3> allowances{};
  Allowance& allowance = allowances.at(static_cast<std::size_t>(severity));
  if (allowance.second.exchange(now) != now) allowance.lines = 0;
  return ++allowance.lines <= kLinesPerSecond;
}

struct Level {
  const char* name;
  int priority;
};
constexpr std::array<Level, 3> kLevels{
    {{"error", LOG_ERR}, {"warning", LOG_WARNING}, {"info", LOG_INFO}}};

bool append_to_file(const char* path, std::time_t now, const Level& level, std::string_view text) {
  std::tm utc{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &utc));
  const std::string line =
      fmt::format("{} qhsm[{}] {}: {}\n", stamp.data(), getpid(), level.name, text);
  const FileDescriptor file(open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600));
  return file && write(file.get(), line.data(), line.size()) >= 0;
}

}  // namespace

void log(Severity severity, std::string_view message) noexcept try {
  const std::time_t now = std::time(nullptr);
  if (!within_rate(severity, now)) return;
  const Level& level = kLevels.at(static_cast<std::size_t>(severity));
  const std::string text = printable(message);
  const char* path = secure_getenv("QHSM_LOG");
  if (path != nullptr && append_to_file(path, now, level, text)) return;
  syslog(level.priority, "qhsm: %s", text.c_str());
} catch (const std::exception&) {
  syslog(LOG_ERR, "qhsm: out of memory");
}

std::string printable(std::string_view text) {
  // Only this thread's locale changes, and only for the moment: the process's is the host's.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const OnExit restore([previous = uselocale(utf8)] { uselocale(previous); });
  std::string safe;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    std::size_t size = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (size <= text.size() && std::iswprint(static_cast<wint_t>(character)) != 0) {
      safe += text.substr(0, size);
    } else {
      size = 1;
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(size);
  }
  return safe;
}

}  // namespace qhsm
