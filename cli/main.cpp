#include <openssl/crypto.h>

#include "bench/commands.hpp"
#include "commands/commands.hpp"
#include "common/tokens.hpp"
#include "crypto/wipe_scope.hpp"
#include "group/commands.hpp"
#include "tpm/commands.hpp"

int main(int argc, char** argv) {
  using namespace qhsm::cli;
  const qhsm::WipeScope wipe;
  // The machine's configuration may make a PKCS#11 engine the default, even over our own module.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  if (argc > 0 && std::string_view(argv[0]).ends_with("softhsm2-util")) {
    return softhsm2_util(argc, argv);
  }

  Program program{.name = "qhsm",
                  .summary = "Manage QuorumHSM tokens, keys and groups of nodes",
                  .token_labels = token_labels};
  for (const auto commands : {
           token_commands,
           pin_commands,
           safekeeping_commands,
           softhsm_commands,
           tpm_commands,
           key_commands,
           certificate_commands,
           group_commands,
           audit_commands,
           doctor_commands,
           bench_commands,
       }) {
    for (Command& command : commands()) program.commands.push_back(std::move(command));
  }
  return run_program(program, argc, argv);
}
