// `qhsm token reseal`.
#include "framework/output.hpp"
#include "tpm/commands.hpp"
#include "tpm/tpm_options.hpp"

namespace qhsm::cli {
namespace {

BackendOptions wanted_binding(const Arguments& given) {
  BackendOptions options;
  if (given.has("--tcti")) {
    options["tcti"] = parsed_option(given, "--tcti", tpm::parse_address).text();
  }
  if (given.has("--pcrs")) {
    options["pcrs"] = tpm::to_text(parsed_option(given, "--pcrs", tpm::parse_pcrs));
  }
  return options;
}

// Someone who has fetched the recovery key means to use it, whatever PIN is in the environment.
Role role_for_resealing(const Arguments& given, Token& token) {
  const bool names_pin =
      given.has(kUserPin.option) || given.has(kSoPin.option) || given.has("--so");
  if (!names_pin && is_supplied(given, kRecoveryKey)) return Role::recovery;
  return chosen_role(given, token.store().header());
}

void reseal(const Arguments& given) {
  const BackendOptions options = wanted_binding(given);
  Token& token = find_token(given.text("TOKEN"));
  tpm_settings_of(token);  // Refuses other tokens before a PIN is asked for.
  log_in(given, token, role_for_resealing(given, token));
  const auto [settings, notices] = tpm::bind(tpm_settings_of(token), options,
                                             token.role() == Role::recovery || given.has("--tcti"));
  token.reseal(encode(settings));

  Record result{{"resealed", label_of(token)}, {"tcti", settings.tcti}};
  for (const Fact& notice : notices) result.push_back({notice.name, notice.value});
  print_record(given, result);
}

}  // namespace

Command reseal_command() {
  return {.path = "token reseal",
          .summary = "Bind a TPM token to a new boot state or TPM",
          .parameters = with_any_login(
              {token_argument(),
               option("--pcrs", "LIST",
                      "All the PCRs to bind to, each as N or N=HEX (default: the same ones)"),
               option("--tcti", "STRING", "Where the TPM now is"), json_flag()}),
          .run = reseal,
          .details =
              "Before an update, give a PIN and the values that the PCRs will have. After "
              "one, or on a new TPM, give the recovery key. A PCR with no value is bound as "
              "it is now. Both PINs stay the same."};
}

}  // namespace qhsm::cli
