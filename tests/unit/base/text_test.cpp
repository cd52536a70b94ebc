#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "base/log.hpp"

namespace qhsm {
namespace {

TEST(Hex, TakesEitherCaseAndOnlyWholeBytes) {
  EXPECT_EQ(from_hex("0aFf"), (Bytes{0x0a, 0xff}));
  for (const char* bad : {"a", "abc", "0g", "00 11"}) EXPECT_FALSE(from_hex(bad)) << bad;
}

TEST(Printable, KeepsTextAndEscapesControls) {
  using namespace std::string_view_literals;
  EXPECT_EQ(printable("clé 鍵"), "clé 鍵");
  EXPECT_EQ(printable("a\n\x1b[2J\xc2\x9b\xff\0"sv), R"(a\x0a\x1b[2J\xc2\x9b\xff\x00)");
}

}  // namespace
}  // namespace qhsm
