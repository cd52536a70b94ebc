#include "crypto/point_table.hpp"

#include <gtest/gtest.h>

#include <list>

#include "crypto/public_operations.hpp"
#include "support.hpp"

namespace qhsm::test {
namespace {

const WeierstrassCurve& p256() { return WeierstrassCurve::of(Curve::p256); }

// Returns whether it then has a table.
bool make_busy(const PointTable& table) {
  for (std::uint64_t use = 1; use < PointTable::kUsesBeforeMaking; ++use) {
    EXPECT_EQ(table.times(Number::of(1)), nullptr);
  }
  return table.times(Number::of(1)) != nullptr;
}

TEST(PointTable, GivesWhatAPlainMultiplicationDoes) {
  std::mt19937_64 random(7);
  const Modulus& q = p256().order();
  const EcPoint point = p256().multiply_base(seeded_number(random, 255));
  const PointTable table(*point);
  ASSERT_TRUE(make_busy(table));
  std::vector scalars = {Number::of(1), q.value() - Number::of(1), q.value() - Number::of(2)};
  for (int i = 0; i < 200; ++i) scalars.push_back(q.reduce(seeded_number(random, 256)));
  for (const Number& scalar : scalars) {
    if (scalar.is_zero()) continue;
    ASSERT_EQ(p256().encode(*table.times(scalar)), p256().encode(*p256().multiply(*point, scalar)));
  }
}

TEST(PointTable, AProcessHoldsOnlySoMany) {
  // OpenSSL has the generator's table built in, so these cost nothing.
  const EcPoint generator = p256().multiply_base(Number::of(1));
  std::list<PointTable> tables;
  while (tables.size() < PointTable::kMaxTables) {
    ASSERT_TRUE(make_busy(tables.emplace_back(*generator)));
  }
  EXPECT_FALSE(make_busy(tables.emplace_back(*generator)));
  tables.pop_front();
  EXPECT_TRUE(make_busy(tables.back()));
}

// With the key 3 and the nonce 6, s = (digest + 3 r) / 6.
TEST(PointTable, AKeysVerdictsStayTheSameOnceItIsBusy) {
  const Modulus& q = p256().order();
  const auto bytes = [](const Number& n) { return to_bytes(n.to_secret(32).expose()); };
  const PublicOperations key(
      checked_key_pair({{KeyType::ec, Curve::p256}, SecretBytes(Bytes{3})}).public_key);
  const Number r = p256().x_of(*p256().multiply_base(Number::of(6))).value();
  const Number three_r = q.multiply(r, Number::of(3));
  const Number half_r = q.multiply(r, public_inverse(Number::of(2), q.value()).value());
  const auto accepts = [&](const Number& digest, const Number& s) {
    return key.verify({bytes(digest)}, concat({bytes(r), bytes(s)}));
  };
  for (std::uint64_t round = 0; round < PointTable::kUsesBeforeMaking / 4 + 2; ++round) {
    ASSERT_TRUE(accepts(three_r, r)) << "the two products are one point";
    ASSERT_TRUE(accepts(Number::of(0), half_r)) << "the generator's product is at infinity";
    ASSERT_FALSE(accepts(q.value() - three_r, r)) << "their sum is at infinity";
    ASSERT_FALSE(accepts(Number::of(round), r));
  }
}

}  // namespace
}  // namespace qhsm::test
