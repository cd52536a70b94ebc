#include "token/object_table.hpp"

#include <gtest/gtest.h>

namespace qhsm::test {
namespace {

class ObjectCache : public testing::Test {
 protected:
  // Uses each of that many records, as a token does. Returns how many it had to read.
  std::size_t use(store::RecordId count) {
    std::size_t read = 0;
    for (store::RecordId id = 1; id <= count; ++id) {
      if (table.get(table.reserve_stored(id, false)).value().object) continue;
      table.put_stored(id, object, {});
      ++read;
    }
    return read;
  }
  long cached() const { return object.use_count() - 1; }

  ObjectTable table;
  std::shared_ptr<const Object> object = std::make_shared<Object>();
};

TEST_F(ObjectCache, GrowsOnlyForObjectsThatAreUsedAgainAndAgain) {
  for (int pass = 0; pass < 3; ++pass) EXPECT_EQ(use(20000), 20000);
  EXPECT_EQ(cached(), 12000);
  EXPECT_EQ(use(20000), 8000);
  EXPECT_EQ(use(20000), 0);
}

TEST_F(ObjectCache, StartsAfreshAtALogout) {
  for (int pass = 0; pass < 4; ++pass) use(20000);
  table.forget_private();
  EXPECT_EQ(cached(), 0);
  use(20000);
  EXPECT_EQ(cached(), 12000);
}

TEST_F(ObjectCache, StopsGrowingAtItsLimit) {
  for (int pass = 0; pass < 4; ++pass) use(121000);
  EXPECT_EQ(cached(), 120000);
}

TEST_F(ObjectCache, KeepsTheOthersWhenOneIsRenewed) {
  use(12000);
  table.put_stored(12000, object, {.stamp = 1});
  EXPECT_EQ(use(12000), 0);
}

}  // namespace
}  // namespace qhsm::test
