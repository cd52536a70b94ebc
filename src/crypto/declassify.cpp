#include "crypto/declassify.hpp"

namespace qhsm {

void mark_public(void* /*memory*/, std::size_t /*size*/) {}

}  // namespace qhsm
