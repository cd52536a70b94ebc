// Anyone who can write the file can add a public object, as a session without a login does.
#include "fixture.hpp"
#include "support/module.hpp"

namespace qhsm::test {
namespace {

using PlantedObject = ModuleTest;

TEST_F(PlantedObject, NeitherPrecedesAGenuineOneNorStandsInForIt) {
  const Template named{{CKA_CLASS, CKO_DATA}, {CKA_LABEL, "anchor"}};
  const Template object = named + Template{{CKA_TOKEN, true}, {CKA_PRIVATE, false}};
  ASSERT_OK(p11().C_Logout(session));
  session.create(object + Template{{CKA_VALUE, "planted"}});
  ASSERT_OK(session.login());
  session.create(object + Template{{CKA_VALUE, "genuine"}});
  const auto both = session.find(named);
  ASSERT_EQ(both.size(), 2U);
  EXPECT_EQ(text_of(session.get(both[0], CKA_VALUE)), "genuine");

  for (const std::string table : {"records_even", "records_odd"}) {
    store::test::run_sql(home / ("tokens/" + std::to_string(slot) + "/token.db"),
                         "DELETE FROM " + table + " WHERE instr(body, CAST('genuine' AS BLOB))");
  }
  restart();
  const auto left = session.find(named);
  ASSERT_EQ(left.size(), 1U);
  CK_ATTRIBUTE value{CKA_VALUE, nullptr, 0};
  EXPECT_EQ(p11().C_GetAttributeValue(session, left[0], &value, 1), CKR_DEVICE_ERROR);
}

}  // namespace
}  // namespace qhsm::test
