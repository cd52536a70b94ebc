#include "tpm/commands.hpp"

namespace qhsm::cli {

Commands tpm_commands() {
#ifdef QHSM_WITH_TPM
  Commands commands = provision_commands();
  commands.insert(commands.begin(), reseal_command());
  return commands;
#else
  return {};
#endif
}

}  // namespace qhsm::cli
