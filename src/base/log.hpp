#pragma once

#include <string>
#include <string_view>

namespace qhsm {

enum class Severity { error, warning, info };

// Appends one line to the file in QHSM_LOG, or else sends it to syslog. `message` may hold users'
// text, which is escaped here, but never a secret. Lines past 100 a second are dropped.
void log(Severity severity, std::string_view message) noexcept;

// `text` with control characters and invalid UTF-8 written as \xNN: safe for a terminal or a log.
std::string printable(std::string_view text);

}  // namespace qhsm
