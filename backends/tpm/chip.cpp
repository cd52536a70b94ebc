#include "tpm/chip.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <tss2/tss2_rc.h>

#include <algorithm>

namespace qhsm::tpm {
namespace {

// Part 2, 6.6: a format-one code also numbers the handle, session or parameter at fault.
TSS2_RC without_position(TSS2_RC code) {
  constexpr TSS2_RC kErrorNumber = 0x3f;
  return (code & TPM2_RC_FMT1) != 0 ? code & (TPM2_RC_FMT1 | kErrorNumber) : code;
}

}  // namespace

Refusal::Refusal(TPM2_CC command, TSS2_RC code)
    : Error(CKR_DEVICE_ERROR,
            fmt::format("the TPM refused command {:#x}: {}", command, Tss2_RC_Decode(code))),
      code_(without_position(code & ~TSS2_RC_LAYER_MASK)) {}

Chip::Chip(const Address& address)
    : link_(address),
      tcti_{{.version = 1, .transmit = transmit, .receive = receive}, this},
      context_(Tss2_Sys_GetContextSize(0)) {
  TSS2_ABI_VERSION version = TSS2_ABI_VERSION_CURRENT;
  call(Tss2_Sys_Initialize, context_.size(), reinterpret_cast<TSS2_TCTI_CONTEXT*>(&tcti_),
       &version);
}

TSS2_SYS_CONTEXT* Chip::context() {
  return reinterpret_cast<TSS2_SYS_CONTEXT*>(context_.expose_for_write().data());
}

TSS2_RC Chip::transmit(TSS2_TCTI_CONTEXT* tcti, std::size_t size, const std::uint8_t* command) {
  Chip& chip = *reinterpret_cast<Tcti*>(tcti)->chip;
  try {
    chip.response_ = chip.link_.exchange({command, size});
    return TSS2_RC_SUCCESS;
  } catch (...) {
    chip.link_failure_ = std::current_exception();
    return TSS2_TCTI_RC_IO_ERROR;
  }
}

TSS2_RC Chip::receive(TSS2_TCTI_CONTEXT* tcti, std::size_t* size, std::uint8_t* response,
                      std::int32_t /*timeout*/) {
  const ByteView answer = reinterpret_cast<Tcti*>(tcti)->chip->response_.expose();
  if (response != nullptr) {
    if (*size < answer.size()) return TSS2_TCTI_RC_INSUFFICIENT_BUFFER;
    std::ranges::copy(answer, response);
  }
  *size = answer.size();
  return TSS2_RC_SUCCESS;
}

void Chip::check(TSS2_RC code) {
  if (link_failure_) std::rethrow_exception(std::exchange(link_failure_, nullptr));
  if (code == TSS2_RC_SUCCESS) return;
  const TSS2_RC layer = code & TSS2_RC_LAYER_MASK;
  if (layer != TSS2_TPM_RC_LAYER && layer != TSS2_RESMGR_TPM_RC_LAYER) {
    throw Error(CKR_DEVICE_ERROR, fmt::format("cannot talk to the TPM: {}", Tss2_RC_Decode(code)));
  }
  TPM2_CC command = 0;
  Tss2_Sys_GetCommandCode(context(), reinterpret_cast<std::uint8_t*>(&command));
  throw Refusal(be32toh(command), code);
}

std::vector<TPM2_HANDLE> Chip::handles(TPM2_HANDLE first) {
  TPMS_CAPABILITY_DATA found{};
  call(Tss2_Sys_GetCapability, nullptr, TPM2_CAP_HANDLES, first, TPM2_MAX_CAP_HANDLES, nullptr,
       &found, nullptr);
  require(found.capability == TPM2_CAP_HANDLES, CKR_DEVICE_ERROR, "the TPM lists no handles");
  const TPML_HANDLE& list = found.data.handles;
  return {list.handle, list.handle + list.count};
}

std::uint32_t Chip::property(TPM2_PT which) {
  TPMS_CAPABILITY_DATA found{};
  call(Tss2_Sys_GetCapability, nullptr, TPM2_CAP_TPM_PROPERTIES, which, 1, nullptr, &found,
       nullptr);
  const TPMS_TAGGED_PROPERTY& first = found.data.tpmProperties.tpmProperty[0];
  require(first.property == which, CKR_DEVICE_ERROR, "the TPM lacks a standard property");
  return first.value;
}

void Chip::flush(TPM2_HANDLE handle) noexcept {
  Tss2_Sys_FlushContext(context(), handle);
  link_failure_ = nullptr;  // The link stays broken, so the next command reports it.
}

Handle::~Handle() {
  if (chip_ != nullptr && handle_ >> TPM2_HR_SHIFT != TPM2_HT_PERSISTENT) chip_->flush(handle_);
}

}  // namespace qhsm::tpm
