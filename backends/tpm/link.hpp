// Carries commands to a TPM. The TCTI modules of tpm2-tss will not do inside another program: they
// print their errors, can raise SIGPIPE and wait for an swtpm without limit.
#pragma once

#include "base/owned.hpp"
#include "base/secret.hpp"
#include "tpm/address.hpp"

namespace qhsm::tpm {

// A TPM with no resource manager has room for one user, so there a Link waits until no other Link
// of any process is open. Keep one only within a call: it is then never inherited across fork.
// Failures are CKR_DEVICE_ERROR.
class Link {
 public:
  explicit Link(Address address);

  // The response has a valid header. A TPM that asks for the command again is given it.
  SecretBytes exchange(ByteView command);

 private:
  FileDescriptor open_device() const;
  FileDescriptor take_turn() const;
  FileDescriptor connect_socket() const;
  SecretBytes exchange_once(ByteView command) const;
  SecretBytes read_response(int fd) const;
  [[noreturn]] void fail_because(std::string_view why) const;
  [[noreturn]] void fail_with(int error) const;

  Address address_;
  FileDescriptor held_;  // The device, or the turn at an swtpm.
  bool broken_ = false;
};

}  // namespace qhsm::tpm
