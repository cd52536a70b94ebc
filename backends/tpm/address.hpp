// Where a TPM is, in the syntax of a tpm2-tss TCTI string.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace qhsm::tpm {

inline constexpr std::string_view kDefaultTcti = "device:/dev/tpmrm0";

struct Address {
  enum class Kind { device, tcp, unix_socket };
  Kind kind = Kind::device;
  std::string place;  // A path, or a numeric host.
  std::uint16_t port = 0;

  // What parse_address reads back.
  std::string text() const;
};

// The string is used before a login has authenticated it, so it can name only a kernel TPM device
// or an swtpm on this machine: no library, command, other file or other host. Throws
// CKR_ARGUMENTS_BAD, listing the accepted forms.
Address parse_address(std::string_view tcti);

}  // namespace qhsm::tpm
