#include "base/cbor.hpp"

#include <gtest/gtest.h>

namespace qhsm {
namespace {

TEST(Cbor, MatchesRfc8949AndReadsBack) {
  CborWriter out;
  out.array(4).uint(1000000).boolean(true).bytes(Bytes{1, 2, 3, 4}).text("IETF");
  EXPECT_EQ(to_hex(out.view()), "841a000f4240f544010203046449455446");

  CborReader in(out.view());
  in.array_of(4);
  EXPECT_EQ(in.uint(), 1000000U);
  EXPECT_TRUE(in.boolean());
  EXPECT_EQ(to_hex(in.bytes()), "01020304");
  EXPECT_THROW(in.finish(), MalformedCbor);
  EXPECT_EQ(in.text(), "IETF");
  EXPECT_NO_THROW(in.finish());
}

TEST(Cbor, RefusesLongFormsFalseLengthsAndOtherTypes) {
  const auto reading = [](const char* hex, auto read) {
    const Bytes input = *from_hex(hex);
    CborReader in(input);
    (in.*read)();
  };
  for (const char* hex : {"", "580100", "4201", "5f4100ff", "5bffffffffffffffff00", "6161"}) {
    EXPECT_THROW(reading(hex, &CborReader::bytes), MalformedCbor) << hex;
  }
  for (const char* hex : {"9800", "8200", "9bffffffffffffffff", "9f00ff", "a0"}) {
    EXPECT_THROW(reading(hex, &CborReader::array), MalformedCbor) << hex;
  }
  EXPECT_THROW(CborReader(Bytes{5}).uint(4), MalformedCbor);
}

}  // namespace
}  // namespace qhsm
