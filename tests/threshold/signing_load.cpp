#include "threshold/signing_load.hpp"

#include <sys/mman.h>

#include <thread>

#include "threshold/local_group.hpp"

namespace qhsm::test {

SigningLoad::SigningLoad(const Session& session, std::vector<TokenKey> keys)
    : shared_(new (mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                        -1, 0)) Shared{keys.size()}) {
  child_.emplace([&] {
    const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(20);
    for (; std::chrono::steady_clock::now() < end; ++shared_->turns) {
      // Steady traffic that leaves the cores to the nodes.
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
      const std::size_t count = shared_->keys_in_use;
      if (count == 0) continue;
      try {
        const CK_RV rv = try_signing(session, keys[shared_->turns % count]);
        ++(rv == CKR_OK ? shared_->good : shared_->failed);
      } catch (const std::runtime_error&) {
        ++shared_->wrong;
      }
    }
    return 1;
  });
}

SigningLoad::~SigningLoad() {
  child_.reset();
  munmap(shared_, sizeof(Shared));
}

void SigningLoad::use_first(std::size_t count) {
  shared_->keys_in_use = count;
  const unsigned turn = shared_->turns;
  eventually("the load took its next turn", [&] { return shared_->turns > turn; });
}

void SigningLoad::await(unsigned signatures) const {
  const unsigned wanted = shared_->good + signatures;
  eventually("the load made more signatures", [&] { return shared_->good >= wanted; });
}

}  // namespace qhsm::test
