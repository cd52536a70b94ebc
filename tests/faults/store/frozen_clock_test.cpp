// The store under a clock that stands still, as faketime can make it.
#include <ctime>

#include "fixture.hpp"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int clock_gettime(clockid_t /*clock*/, timespec* now) noexcept {
  *now = {.tv_sec = 1'800'000'000};
  return 0;
}

namespace qhsm::store::test {
namespace {

using FrozenClock = StoreTest;

TEST_F(FrozenClock, WritesReturnAndAreSeen) {
  store.login(kUser);
  Store other(path);
  other.login(kUser);
  for (std::size_t count = 1; count < 4; ++count) {
    insert(other, {"key"});
    EXPECT_EQ(ids_named(store, "key").size(), count);
    EXPECT_EQ(store.header().key_made_at, 1'800'000'000U);
  }
}

}  // namespace
}  // namespace qhsm::store::test
