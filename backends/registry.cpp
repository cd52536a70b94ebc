#include "registry.hpp"

#include "hedged/hedged.hpp"

namespace qhsm {

BackendList registered_backends() {
  static constexpr const BackendKind* kAll[] = {
      &kHedgedBackend,
  };
  return kAll;
}

}  // namespace qhsm
