#include "support/expect_rv.hpp"
#include "tpm/causes.hpp"
#include "tpm/settings.hpp"

namespace qhsm::test {
namespace {

using namespace tpm;
using namespace std::string_literals;

TEST(Tcti, TakesTheFormsOfTpm2Tools) {
  const std::pair<const char*, const char*> forms[] = {
      {"device", "device:/dev/tpmrm0"},
      {"/dev/tpm1", "device:/dev/tpm1"},
      {"device:/dev/tpmrm2", "device:/dev/tpmrm2"},
      {"swtpm", "swtpm:host=127.0.0.1,port=2321"},
      {"swtpm:port=7,host=localhost", "swtpm:host=127.0.0.1,port=7"},
      {"swtpm:host=127.0.0.2", "swtpm:host=127.0.0.2,port=2321"},
      {"swtpm:path=/run/a b/tpm", "swtpm:path=/run/a b/tpm"},
  };
  for (const auto& [given, plain] : forms) {
    EXPECT_EQ(parse_address(given).text(), plain);
    EXPECT_EQ(parse_address(plain).text(), plain);
  }
}

TEST(Tcti, CannotNameALibraryACommandAFileOrAnotherHost) {
  for (const std::string& tcti :
       {""s, "cmd:true"s, "/tmp/libtcti.so"s, "libtss2-tcti-cmd.so.0:true"s, "pcap:swtpm"s,
        "device:/tmp/file"s, "device:/dev/tpm0/../null"s, "/dev/tpm"s, "/dev/tpmrm-1"s,
        "swtpm:host=192.0.2.1"s, "swtpm:host=tpm.example"s, "swtpm:port=0"s, "swtpm:port=65536"s,
        "swtpm:port=1x"s, "swtpm:other=1"s, "swtpm:path=relative"s, "swtpm:path=/a\0b"s,
        "swtpm:path=/" + std::string(107, 'a'), std::string(1 << 20, 'a')}) {
    EXPECT_TRUE(fails_with(CKR_ARGUMENTS_BAD, "is not accepted", [&] { parse_address(tcti); }));
    EXPECT_EQ(rv_of([&] { Settings{.tcti = tcti}.address(); }), CKR_DEVICE_ERROR);
  }
}

TEST(PcrList, ReadsWhatPeopleType) {
  const std::string value(64, 'a');
  for (const char* text : {"0,7", "7,0", " 0, 7\r\n", "0+7", "sha256:0,7", "SHA256:0,07"}) {
    EXPECT_EQ(to_text(parse_pcrs(text)), "0,7");
  }
  EXPECT_EQ(to_text(parse_pcrs("23=0x" + std::string(64, 'A') + ",1")), "1,23=" + value);
  EXPECT_TRUE(parse_pcrs("None").empty());
}

TEST(PcrList, RefusesWithTheCause) {
  const std::pair<std::string, const char*> lists[] = {
      {"", "no PCR"},
      {"24", "from 0 to 23"},
      {"-1", "from 0 to 23"},
      {"none,7", "from 0 to 23"},
      {"sha1:7", "from 0 to 23"},
      {"7,7", "PCR 7 is given twice"},
      {"7=", "64 hex digits"},
      {"7=" + std::string(40, 'a'), "64 hex digits"},
      {"7=" + std::string(64, 'g'), "64 hex digits"},
  };
  for (const auto& list : lists) {
    EXPECT_TRUE(fails_with(CKR_ARGUMENTS_BAD, list.second, [&] { parse_pcrs(list.first); }));
  }
}

// Tokens hold this, so it must be read for ever.
const std::string kFirstFormat = "8601" + to_hex(bytes_of("\x65swtpm")) + "5822000b" +
                                 std::string(64, '1') + "8182075820" + std::string(64, '2') +
                                 "f5f4";

TEST(StoredSettings, TheFirstFormatIsStable) {
  const Settings settings = decode_settings(from_hex(kFirstFormat).value());
  EXPECT_EQ(settings.tcti, "swtpm");
  EXPECT_EQ(to_text(settings.pcrs), "7=" + std::string(64, '2'));
  EXPECT_TRUE(settings.resident);
  EXPECT_FALSE(settings.unattended);
  EXPECT_EQ(to_hex(encode(settings)), kFirstFormat);
}

TEST(StoredSettings, ShortOrLaterOnesAreRefused) {
  Bytes stored = from_hex(kFirstFormat).value();
  for (std::size_t size = 0; size < stored.size(); ++size) {
    EXPECT_EQ(rv_of([&] { decode_settings(ByteView(stored).first(size)); }), CKR_DEVICE_ERROR);
  }
  stored[1] = 2;
  EXPECT_TRUE(fails_with(CKR_TOKEN_NOT_RECOGNIZED, "later", [&] { decode_settings(stored); }));
}

}  // namespace
}  // namespace qhsm::test
