// The store, linked with every source of entropy frozen.
#include <set>

#include "crypto/hedge.hpp"
#include "fixture.hpp"

namespace qhsm::store::test {
namespace {

using FrozenRng = StoreTest;

TEST_F(FrozenRng, NoNonceOrRevisionRepeats) {
  Bytes first(16);
  Bytes second(16);
  random_bytes("control", first);
  random_bytes("control", second);
  ASSERT_EQ(first, second);

  store.login(kUser);
  std::set<std::string> nonces;
  std::set<std::uint64_t> revisions;
  const RecordId id = insert(store, {"key"});
  constexpr int kRounds = 60;
  for (int round = 0; round < kRounds; ++round) {
    if (round % 10 == 9) store.rotate();
    update(store, id, {"key", round % 2 == 0 ? "this" : "that", round % 4 < 2 ? "one" : "two"});
    const std::string table = store.header().generation % 2 == 0 ? "records_even" : "records_odd";
    nonces.insert(value_of_sql(path, "SELECT substr(body, 1, 16) FROM " + table + " WHERE id = 3"));
    nonces.insert(value_of_sql(path, "SELECT substr(manifest, 1, 16) FROM state"));
    revisions.insert(store.revision(id).value());
  }
  EXPECT_EQ(nonces.size(), 2U * kRounds);
  EXPECT_EQ(revisions.size(), 1U * kRounds);
}

TEST_F(FrozenRng, ChangingToTheSamePinStillEndsOtherLogins) {
  Store other(path);
  for (int round = 0; round < 2; ++round) {
    other.login(kUser);
    store.change_pin(kUser, kUser.pin);
    EXPECT_FALSE(other.refresh().role);
  }
}

}  // namespace
}  // namespace qhsm::store::test
