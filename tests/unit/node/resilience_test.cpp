// A node that is sent forged records or a spent order, or whose store is damaged.
#include "cluster.hpp"
#include "fixture.hpp"
#include "threshold/node/order_book.hpp"

namespace qhsm::node {
namespace {

using Resilience = Cluster;

TEST_F(Resilience, ForgedRecordsAreRefusedBeforeAnyCostlyCheck) {
  found(2, 2);
  const CertifiedRecord key = import(rsa_pair());
  OfferRecords offer{std::vector(threshold::kMaxBatch, key)};
  EXPECT_EQ(observe(1).verdict(offer), "ok");
  offer.records.push_back(key);
  EXPECT_THROW(from_cbor<OfferRecords>(to_cbor(offer)), threshold::Abort);

  // The last of the costly checks would find this, so it shows whether they have been run.
  CertifiedRecord forged = key;
  auto& numbers = std::get<threshold::KeyRecord>(forged.record.body);
  std::swap(numbers.commitments[0], numbers.commitments[1]);
  ASSERT_THROW(threshold::check_key_record(numbers), threshold::Abort);
  const auto received = from_cbor<CertifiedRecord>(to_cbor(forged));
  try {
    verify(received, *history->membership());
    ADD_FAILURE() << "the forged record was accepted";
  } catch (const threshold::Abort& abort) {
    EXPECT_EQ(abort.check(), threshold::Check::certificate) << abort.what();
  }
}

TEST_F(Resilience, AnotherNodeCannotReplayASpentRefreshOrder) {
  found(2, 2);
  const Order spent = order(Action::refresh);
  observe(1).ask(SubmitOrder{spent});
  for (const NodeId node : {1U, 2U}) {
    ASSERT_EQ(stop(node), 0);
    OpenedNode opened({folder(node)});
    Core core(opened, 1);
    OrderBook book(core);
    EXPECT_FALSE(book.allows(spent, Action::refresh)) << node;
    EXPECT_TRUE(book.allows(order(Action::refresh), Action::refresh)) << node;
  }
}

TEST_F(Resilience, SalvageLetsANodeWithADamagedRowServeItsKeysAgain) {
  found(2, 2);
  const ItemId key = import(rsa_pair()).record.id;
  observe(1).ask(SubmitOrder{order(Action::backup)});
  ASSERT_EQ(stop(1), 0);
  // The row of that order is one that the node can do without.
  const std::vector<Bytes> table{{static_cast<std::uint8_t>(Table::spent_orders)}};
  const store::RecordId row = OpenedNode({folder(1)}).store.find(table).ids().at(0);
  for (const std::string rows : {"records_even", "records_odd"}) {
    store::test::run_sql(
        folder(1) + "/node.db",
        "UPDATE " + rows + " SET body = zeroblob(length(body)) WHERE id = " + std::to_string(row));
  }

  const std::string program = test::required_env("QHSM_TEST_NODE");
  ASSERT_EQ(test::run({"timeout", "60", program, "serve", folder(1)}).status, 1);
  EXPECT_EQ(test::run({program, "salvage", folder(1)}).status, 2) << "it asks first";
  EXPECT_TRUE(test::run_ok({program, "salvage", folder(1), "--yes"}).starts_with("Kept"));
  EXPECT_TRUE(std::filesystem::exists(folder(1) + "/node.db.damaged"));
  EXPECT_EQ(test::run_ok({program, "salvage", folder(1)}), "The store is whole.\n");
  start(1);
  EXPECT_TRUE(signs_rsa(key, {1, 2}));
}

}  // namespace
}  // namespace qhsm::node
