#include "registry.hpp"

#include "hedged/hedged.hpp"
#include "tpm/backend.hpp"

namespace qhsm {

BackendList registered_backends() {
  static constexpr const BackendKind* kAll[] = {
      &kHedgedBackend,
#ifdef QHSM_WITH_TPM
      &kTpmBackend,
#endif
  };
  return kAll;
}

}  // namespace qhsm
