#include "registry.hpp"

#include "hedged/hedged.hpp"
#include "remote/remote.hpp"
#include "threshold/client/threshold_backend.hpp"
#include "tpm/backend.hpp"

namespace qhsm {

BackendList registered_backends() {
  static constexpr const BackendKind* kAll[] = {
      &kHedgedBackend,
#ifdef QHSM_WITH_TPM
      &kTpmBackend,
#endif
      &kThresholdBackend,
      &kRemoteBackend,
  };
  return kAll;
}

}  // namespace qhsm
