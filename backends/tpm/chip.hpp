// One conversation with a TPM, through the System API of tpm2-tss. The Enhanced API cannot be used:
// it salts sessions through EVP_PKEY, which fails once the host has made an ENGINE the default.
#pragma once

#include <tss2/tss2_sys.h>

#include <exception>
#include <vector>

#include "base/error.hpp"
#include "tpm/link.hpp"

namespace qhsm::tpm {

// The TPM answered with an error. It is a CKR_DEVICE_ERROR unless a caller knows better.
class Refusal : public Error {
 public:
  Refusal(TPM2_CC command, TSS2_RC code);
  // Whichever handle, session or parameter it was about.
  bool is(TPM2_RC code) const { return code_ == code; }
  // About what the command was given, not about the state of the TPM.
  bool blames_input() const { return (code_ & TPM2_RC_FMT1) != 0; }

 private:
  TSS2_RC code_;
};

// For a hierarchy or storage key that anyone may use.
inline constexpr TSS2L_SYS_AUTH_COMMAND kEmptyPassword = {1, {{.sessionHandle = TPM2_RH_PW}}};

class Chip {
 public:
  explicit Chip(const Address& address);
  Chip(const Chip&) = delete;
  Chip& operator=(const Chip&) = delete;

  // Any Tss2_Sys function, without its first argument. Throws Refusal, or Link's errors.
  template <class... Parameters>
  void call(TSS2_RC (*function)(TSS2_SYS_CONTEXT*, Parameters...),
            std::type_identity_t<Parameters>... arguments) {
    check(function(context(), arguments...));
  }

  // The handles in use that are of the same kind as `first`.
  std::vector<TPM2_HANDLE> handles(TPM2_HANDLE first);
  std::uint32_t property(TPM2_PT which);
  void flush(TPM2_HANDLE handle) noexcept;

 private:
  struct Tcti {
    TSS2_TCTI_CONTEXT_COMMON_V1 common;
    Chip* chip;
  };
  static TSS2_RC transmit(TSS2_TCTI_CONTEXT* tcti, std::size_t size, const std::uint8_t* command);
  static TSS2_RC receive(TSS2_TCTI_CONTEXT* tcti, std::size_t* size, std::uint8_t* response,
                         std::int32_t timeout);
  TSS2_SYS_CONTEXT* context();
  void check(TSS2_RC code);

  Link link_;
  Tcti tcti_;
  SecretBytes context_;  // Holds parameters in the clear.
  SecretBytes response_;
  std::exception_ptr link_failure_;
};

// An object or session in the TPM. Unless it is persistent, it is flushed when this ends.
class Handle {
 public:
  Handle(Chip& chip, TPM2_HANDLE handle) : chip_(&chip), handle_(handle) {}
  Handle(Handle&& other) noexcept
      : chip_(std::exchange(other.chip_, nullptr)), handle_(other.handle_) {}
  ~Handle();

  TPM2_HANDLE get() const { return handle_; }

 private:
  Chip* chip_;
  TPM2_HANDLE handle_;
};

}  // namespace qhsm::tpm
