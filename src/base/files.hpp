// Files that the user names. Errors give the path and the cause.
#pragma once

#include <string>

#include "base/secret.hpp"

namespace qhsm {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

// The whole file, in wiped memory; "-" is standard input. A file past `limit` is refused.
SecretBytes read_file(const std::string& path, std::size_t limit = kMiB);

enum class Readers { owner, everyone };  // Mode 0600, or 0666 less the umask.
enum class Existing { refuse, replace };

// All or nothing, and durable on return; "-" is standard output.
void write_file(const std::string& path, ByteView content, Readers readers,
                Existing existing = Existing::refuse);

// Throws what write_file would if `path` is taken: for use before long or irreversible work.
void require_absent(const std::string& path);

// Text as editors save it, made plain: no UTF-8 BOM, and "\n" for CRLF or CR. Throws, naming
// `path`, if it starts with a UTF-16 BOM.
SecretBytes plain_text(ByteView content, const std::string& path);

}  // namespace qhsm
