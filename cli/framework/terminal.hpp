// What is asked of, or shown to, a person at a terminal. With none, nothing waits for an answer.
#pragma once

#include "base/secret.hpp"
#include "framework/command.hpp"

namespace qhsm::cli {

// Where a PIN or passphrase comes from: the file named by an option ("-" is standard input), else a
// variable, else a prompt. Never the command line, which `ps` shows.
struct SecretSource {
  const char* option;
  const char* variable;
  const char* what;
};
inline constexpr SecretSource kUserPin{"--pin-file", "QHSM_PIN", "user PIN"};
inline constexpr SecretSource kSoPin{"--so-pin-file", "QHSM_SO_PIN", "SO PIN"};
inline constexpr SecretSource kNewPin{"--new-pin-file", "QHSM_NEW_PIN", "new PIN"};
inline constexpr SecretSource kRecoveryKey{"--recovery-key-file", "QHSM_RECOVERY_KEY",
                                           "recovery key"};
inline constexpr SecretSource kPassphrase{"--passphrase-file", "QHSM_PASSPHRASE", "passphrase"};

Parameter secret_option(const SecretSource& source);

// It can be had with no prompt.
bool is_supplied(const Arguments& given, const SecretSource& source);

// A file holds one line; a BOM, the line ending and blank lines around it are dropped. `owner`
// completes the prompt, as in "token ca". Throws UsageError if there is nowhere to get it from.
SecretBytes read_secret(const Arguments& given, const SecretSource& source,
                        std::string_view owner = {});

// The same for a secret that is being set: a prompt asks twice.
SecretBytes read_new_secret(const Arguments& given, const SecretSource& source,
                            std::string_view owner = {});

// Every destructive command has this among its parameters.
Parameter yes_flag();

// Returns if --yes was given or the user agrees to `action`, such as "Delete token ca". Throws
// otherwise: UsageError if there is no terminal to ask on.
void confirm(const Arguments& given, std::string_view action);

// A status line on standard error, if that is a terminal, cleared when this object ends.
class Progress {
 public:
  explicit Progress(std::string_view activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::size_t done, std::size_t total);

 private:
  std::string activity_;
  std::size_t shown_percent_ = SIZE_MAX;
};

}  // namespace qhsm::cli
