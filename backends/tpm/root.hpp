// The storage root: the P-256 key that wraps our objects and salts our sessions. Its name is noted
// when a token is made, so no other chip, and nothing on the bus, can stand in for it later.
#pragma once

#include <functional>

#include "tpm/objects.hpp"
#include "tpm/settings.hpp"

namespace qhsm::tpm {

using RootWork = std::function<void(Chip& chip, const LoadedObject& root)>;

// Runs `work` with the root called `pinned`, or for a new token, with none pinned, the root that
// this TPM offers. Throws CKR_DEVICE_ERROR on another TPM. `work` is run again, a few times at
// most, if a PCR moves under it or the TPM is out of room.
void with_root(const Address& address, ByteView pinned, const RootWork& work);

// The same on a token's TPM, for `work` that returns a result.
auto from_tpm(const Settings& token, auto work) {
  std::invoke_result_t<decltype(work), Chip&, const LoadedObject&> result;
  with_root(token.address(), token.root_name,
            [&](Chip& chip, const LoadedObject& root) { result = work(chip, root); });
  return result;
}

}  // namespace qhsm::tpm
