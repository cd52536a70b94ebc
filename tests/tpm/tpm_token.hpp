// For tests that drive TPM tokens from the command line.
#pragma once

#include "support/module.hpp"
#include "tpm/causes.hpp"
#include "tpm/swtpm.hpp"

namespace qhsm::test {

// From what `init` printed.
inline std::string recovery_key_in(const std::string& output) {
  const std::size_t start =
      output.find_first_not_of(' ', output.find(':', output.find("recovery key:")) + 1);
  return output.substr(start, output.find('\n', start) - start);
}

}  // namespace qhsm::test
