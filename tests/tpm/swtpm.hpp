// A software TPM of the test's own, on loopback, with no resource manager and three object slots.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/owned.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"

namespace qhsm::test {

// A certificate authority for endorsement keys: a root and one intermediate.
class TpmMaker {
 public:
  TpmMaker();
  // These files exist once it has made a TPM.
  std::string root_certificate() const { return dir_ / "swtpm-localca-rootca-cert.pem"; }
  std::string issuer_certificate() const { return dir_ / "issuercert.pem"; }
  void make(const std::string& state_dir) const;

 private:
  TempDir dir_;
};

class Swtpm {
 public:
  struct Options {
    unsigned max_tries = 1000;        // Wrong PINs before the chip locks out.
    const TpmMaker* maker = nullptr;  // Gives it an endorsement certificate, which takes a second.
  };

  Swtpm() : Swtpm(Options{}) {}
  explicit Swtpm(const Options& options);

  // For --tcti.
  std::string tcti() const;
  int port() const { return port_; }

  // Runs a program of tpm2-tools on this TPM and returns its output. Throws unless it succeeds.
  std::string tool(std::vector<std::string> command) const;
  void extend(unsigned pcr) const;
  // The SHA-256 bank's value in hex: now, and after one more extend().
  std::string pcr(unsigned pcr) const;
  std::string pcr_after_extend(unsigned pcr) const;
  // The handles of the loaded objects and sessions; empty if there are none.
  std::string loaded() const;
  unsigned failed_tries() const;

  // A power cut. start() boots the same chip at the same address, with its PCRs reset.
  void stop();
  void start();
  // Another chip at the same address.
  void replace();

 private:
  void make();
  void reserve_ports();
  bool try_start();

  Options options_;
  TempDir dir_;
  int port_ = 0;
  FileDescriptor reservation_;
  std::optional<Child> process_;
};

}  // namespace qhsm::test
